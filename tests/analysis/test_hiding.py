"""What masks take out of records, and what reports keep to themselves."""

import pytest

from tests.helpers import schema_of
from xaudit.analysis.display import anonymity, masks
from xaudit.analysis.schema.cases import Case, Cases
from xaudit.analysis.schema.config import Config
from xaudit.analysis.schema.findings import Finding
from xaudit.analysis.schema.masking import HIDDEN
from xaudit.analysis.schema.publishing import Report
from xaudit.analysis.schema.results import ModelResults, Results
from xaudit.data.records import Feature
from xaudit.data.settings import Data

CUSTOMERS = [f"Ann {number}" for number in range(40)]
DATA = schema_of(
    [
        Feature(name="income", kind="numeric"),
        Feature(name="age", kind="numeric"),
        Feature(name="doubled", kind="numeric", formula="2 * income"),
        Feature(name="customer", kind="categorical", levels=CUSTOMERS),
        Feature(name="account_no", kind="numeric", integer=True),
        Feature(name="street", kind="categorical", levels=CUSTOMERS),
    ]
)
CASE = Case(
    id="A-17",
    line=5,
    row=0,
    reasons=[],
    values={"income": 10.0, "age": 30.0, "doubled": 20.0},
    prediction=[0.5],
    decision=None,
    actual=1.0,
    output=0,
)


def config_with(**report):
    """Return a config with these keys under `report`."""
    return Config.model_construct(data=Data.model_construct(), report=Report(**report))


def masked_case(**report):
    mask = masks.mask_of(config_with(**report), DATA)
    (case,) = masks.applied(Cases(cases=[CASE]), mask).cases
    return case


def test_a_mask_hides_a_column_and_what_is_derived_from_it():
    case = masked_case(mask=["income"])
    assert case.values == {"income": HIDDEN, "age": 30, "doubled": HIDDEN}
    assert (case.id, case.actual) == ("A-17", 1)


def test_a_hidden_id_gives_way_to_the_line_and_a_hidden_target_to_nothing():
    case = masked_case(ids=False, mask=["y"])
    assert (case.id, case.actual) == ("line 5", HIDDEN)


def test_features_are_known_to_name_people_by_their_names():
    assert anonymity.identifying(config_with(), DATA) == {"customer", "account_no"}


@pytest.mark.parametrize(
    ("feature", "summary", "expected"),
    [
        ("customer", "It is worst for Ann 1.", "It is worst for (hidden 2)."),
        ("account_no", "account_no > 7,310,042 is weak.", "account_no > (hidden) is weak."),
        ("street", "It is worst for Ann 1.", "It is worst for Ann 1."),
    ],
)
def test_reports_lose_the_values_of_such_features_and_of_no_others(feature, summary, expected):
    finding = Finding(status="warn", features=[feature], summary=summary)
    model = ModelResults(type="tree", file="m", findings=[finding])
    results = Results(name="", verdict="warn", champion="m", data=DATA, models={"m": model})
    (shown,) = anonymity.for_reports(results, config_with()).models["m"].findings
    assert shown.summary == expected


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ("column 'name': \"O'Hara\" isn't a number", "column 'name': (hidden) isn't a number"),
        ("unknown ['ann', 'b\\'o', 'ci", "unknown [(hidden), (hidden), (hidden)"),
    ],
)
def test_an_error_loses_the_cells_that_it_quotes(message, expected):
    assert anonymity.without_quotations(message, {"name"}) == expected
