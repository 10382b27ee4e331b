"""`xaudit remedy`: tries fixes for a run's findings. Start reading at `steps.py`.

These terms are used throughout:

- A remedy is a change to a model's config entry that a check proposes for one of its findings.
- A recipe is the run's config together with some remedies (`recipes.py`).
- A trial audits one recipe by cross-validation, without the test set (`trials.py`,
  `folds.py`).
- A trial's burden is the weighted number of its findings, which `search.py` tries to lower.

`alternatives.py` then looks for a model that scores about as well and discriminates less.
"""
