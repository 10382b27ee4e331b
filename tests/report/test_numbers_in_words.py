"""A number in a report has the digits that its reader needs, and no more."""

import re

import numpy as np
import pytest
from sklearn.datasets import load_breast_cancer

import xaudit
from tests.helpers import config_file, text_in
from xaudit.checks.fairness.groups import groups_of
from xaudit.core import wording
from xaudit.core.records import Estimate
from xaudit.data.records import Feature


@pytest.mark.parametrize(
    ("function", "value", "text"),
    [
        (wording.number, 0.99996, "1.00"),
        (wording.number, 123456.7, "123,457"),
        (wording.number, -0.000123456, "-0.000123"),
        (wording.exact, 0.1 + 0.2, "0.3"),
        (wording.exact, 20.310000000000002, "20.31"),
        (wording.exact, 1 / 3, "0.3333333333333333"),
        (wording.exact, 0.1234567890123, "0.1234567890123"),
        (wording.with_short_numbers, "over 2.5, up to 7.806451612903", "over 2.5, up to 7.8065"),
        (wording.percent, 0.9999, "over 99.9%"),
        (wording.percent, 0.0001, "under 0.1%"),
        (wording.fit, -55.6, "0 or less (it explains nothing)"),
    ],
)
def test_a_number_in_a_sentence(function, value, text):
    assert function(value) == text


def test_a_ratio_near_one_keeps_the_decimals_that_tell_its_ends_apart():
    assert wording.interval(Estimate(value=0.96, low=0.88, high=1.04), 2) == "0.96 (0.88 to 1.04)"


def test_an_edge_between_groups_is_short_and_moves_no_row():
    ages = np.arange(18 * 12, 70 * 12 + 1, 7) / 12
    names, group_of_row = groups_of(Feature(name="age", kind="numeric"), ages, ages * 0 + 1, None)
    edges = [float(name.rpartition("up to ")[2]) for name in names if "up to" in name]
    assert len(edges) == 3 and all(edge == round(edge, 1) for edge in edges)
    quartiles = np.quantile(ages, [0.25, 0.5, 0.75], method="inverted_cdf")
    assert list(group_of_row) == list(np.searchsorted(quartiles, ages) + 1)
    assert list(group_of_row) == list(np.searchsorted(edges, ages) + 1)


def test_a_table_has_no_exponents_where_a_model_is_all_but_certain(tmp_path):
    """Such a model has rises in loss of a millionth, and odds ratios of a billionth per unit."""
    frame = load_breast_cancer(as_frame=True).frame.rename(columns={"target": "y"})
    config = config_file(tmp_path, frame, models={"m": {"type": "linear"}})
    run = xaudit.run(config, out=tmp_path / "run", only=["permutation", "coefficients"])
    page = re.sub(
        r'<section id="cut-off">.*?</section>', "", run.reports["m"].read_text(), flags=re.S
    )
    text = text_in(page)  # A threshold is left out, since it has to be exact.
    assert "no events" in text and "grades: none with p under 0.05" in text
    assert "under 0.0001" in text and not re.findall(r"\S*\de[-+]\d\d\b", text)


def test_a_change_gets_the_digits_that_show_it():
    assert wording.from_to(0.3612, 0.3581, 2) == "from 0.361 to 0.358"
    assert wording.from_to(0.5, 0.5, 2) == "from 0.50 to 0.50"


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (1.8963414634146342, "1.896"),
        (123456.789, "123,456.79"),
        (2019.0, "2019"),
        (0.000012345678, "0.00001235"),
        (0.1 + 0.2, "0.3"),
        (-1e-17, "0"),
        (3e16, "30,000,000,000,000,000"),
    ],
)
def test_a_number_in_a_letter(value, text):
    assert wording.in_full(round(value, wording.letter_decimals(value))) == text
