"""A number in a report has the digits that its reader needs, and no more."""

import pytest

from xaudit.core import wording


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
        (wording.percent, 0.9999, "over 99.9%"),
        (wording.percent, 0.0001, "under 0.1%"),
        (wording.fit, -55.6, "0 or less (it explains nothing)"),
    ],
)
def test_a_number_in_a_sentence(function, value, text):
    assert function(value) == text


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
