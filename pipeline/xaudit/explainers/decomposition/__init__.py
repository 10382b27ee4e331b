"""The decomposition: how much of a model the curves of single features and of pairs describe.

`compute.py` turns terms into shares of the variance. It gets the terms of a tree ensemble from the
trees, and `by_prediction.py` those of any other model. The section on effects shows the result.
"""

from xaudit.explainers.base import Explainer
from xaudit.explainers.decomposition import compute
from xaudit.explainers.decomposition.records import Decomposition

DECOMPOSITION = Explainer(
    name="decomposition", record=Decomposition, compute=compute.explain, switch="pdp"
)
