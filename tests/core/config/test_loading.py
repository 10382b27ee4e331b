from contextlib import suppress

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.helpers import mixed, saved
from xaudit import ConfigError, XauditError
from xaudit.commands.run import opening, reading
from xaudit.core.config.source import Source
from xaudit.core.engine.scheduler import Engine
from xaudit.runs.formats import Config

DATA = "data: {path: data.csv, target: y}\n"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return saved(mixed(rows=100), tmp_path_factory.mktemp("config")).parent


def check(folder, text, *overrides):
    source = Source.open(saved(text, folder, "c.yaml"), overrides)
    inputs = opening.open_inputs(source, Engine())
    reading.read(inputs, Engine())
    return inputs.config


def test_path_and_target_alone_are_a_config(folder):
    assert list(check(folder, DATA).models) == ["lightgbm", "linear", "tree"]


def test_all_errors_come_at_once_with_file_line_key_and_suggestion(folder):
    text = """\
data:
  path: data.csv
  target: y
  drop: [incom]
seed: many
explian: {}
models:
  m: {type: lightgbm, params: {num_leafs: 7}}
  n: {type: tre}
"""
    with pytest.raises(ConfigError) as error:
        check(folder, text)
    assert [line.removeprefix(f"{folder}/c.yaml:") for line in str(error.value).splitlines()] == [
        "4: data.drop.0: the data has no column 'incom'. Did you mean 'income'?",
        "5: seed: expected a whole number, not 'many'.",
        "6: explian: unknown key. Did you mean 'explain'?",
        "8: models.m.params.num_leafs: LGBMClassifier has no such parameter. Did you mean "
        "'num_leaf'?",
        "9: models.n.type: 'tre' is not a model type. Did you mean 'tree'?",
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "needs at least"),
        (DATA + "seed: 1\nseed: 2", "3: 'seed' is already set on line 2"),
        (DATA + "name: >50K", "single quotes"),
        ("data: {path: dat.csv, target: y}", "Did you mean 'data.csv'"),
        ("data: {path: data.csv, target: y, positive: ugly}", "no class 'ugly'"),
        (DATA + "split: {method: group}", "needs `column`"),
        (DATA + "threshold: 2", "between 0 and 1"),
        (DATA + "selection: {metric: rmse}", "does not suit a binary"),
        (DATA + "checks: {monotone: {region: increasing}}", "have no order"),
        (DATA + "explain: {rows: {positions: [20]}}", "rows 0 to 19"),
        (DATA + "explain: {counterfactuals: {bounds: {age: [70, 20]}}}", "lowest, highest"),
        (DATA + "models: {m: {type: os.system}}", "not a scikit-learn estimator"),
        (DATA + "models: {m: {type: sklearn.svm.SVR}}", "does not suit"),
        (DATA + "models: {m: {type: tree, params: {max_depth: -1}}}", "max_depth"),
        (
            DATA + "models: {m: {type: lightgbm, params: {n_estimators: 1, num_iterations: 2}}}",
            "another name",
        ),
        (DATA + "email: {to: a@b.c, sender: a@b.c, host: h, password: x}", "unknown key"),
        (DATA + 'email: {to: "a@b.c\\nBcc: d@e.f", sender: a@b.c, host: h}', "email.to"),
        ("data: {path: data.csv, target: y, derived: {z: \"open('x')\"}}", "a formula is"),
    ],
)
def test_a_slip_is_named(folder, text, message):
    with pytest.raises(XauditError, match=message):
        check(folder, text)


def test_yaml_does_not_reinterpret_labels_or_numbers(folder):
    config = check(
        folder,
        "name: 2024-02-30\nseed: 010\n"
        "data: {path: data.csv, target: Y, missing: [no, 1.10, 12:30]}\n"
        "models: {on: {type: LightGBM, params: {learning_rate: 1e-3, max_depth: 08}}}",
    )
    assert (config.name, config.seed, config.data.target) == ("2024-02-30", 10, "y")
    assert config.data.missing == ["no", "1.10", "12:30"]
    assert config.models["on"].params == {"learning_rate": 0.001, "max_depth": 8}


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_config_as_editors_save_it(folder, encoding):
    text = f"name: Crédit à la consommation\n{DATA}".replace("\n", "\r\n")
    assert check(folder, text.encode(encoding)).name == "Crédit à la consommation"


def test_set_overrides_and_is_blamed_for_its_own_slips(folder):
    config = check(folder, DATA + "seed: 1", "seed=2", "data.drop=[age, owner]")
    assert (config.seed, config.data.drop) == (2, ["age", "owner"])
    with pytest.raises(ConfigError, match="--set explain.pdp.point: unknown key"):
        check(folder, DATA, "explain.pdp.point=3")


def keys(model, at=()):
    for name, field in model.model_fields.items():
        yield (*at, name)
        if hasattr(field.annotation, "model_fields"):
            yield from keys(field.annotation, (*at, name))


SCALARS = st.one_of(
    st.sampled_from(
        ["age", "region", "joined", "y", "bad", "time", "data.csv", ".", "", "\0", "~x"]
    ),
    st.integers(-2, 300),
    st.floats(),
    st.booleans(),
    st.none(),
    st.text(max_size=5),
)
VALUES = st.recursive(
    SCALARS,
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(
            st.sampled_from(["age", "region", "type", "path", "m", "params"]), inner, max_size=2
        )
    ),
    max_leaves=4,
)


@pytest.mark.slow
@settings(max_examples=600)
@given(st.lists(st.tuples(st.sampled_from(list(keys(Config))), VALUES), min_size=1, max_size=2))
def test_any_value_under_any_key_meets_only_our_errors(folder, entries):
    tree = yaml.safe_load(DATA)
    for at, value in entries:
        section = tree
        for key in at[:-1]:
            if not isinstance(section.get(key), dict):
                section[key] = {}
            section = section[key]
        section[at[-1]] = value
    with suppress(XauditError):
        assert isinstance(check(folder, yaml.safe_dump(tree)), Config)


@settings(max_examples=300)
@given(
    st.binary(max_size=30) | st.text("ab:-[]{}&*!|>'\"%@#?<, \n\t\\", max_size=25).map(str.encode)
)
def test_any_bytes_meet_only_our_errors(folder, tail):
    with suppress(XauditError):
        assert isinstance(check(folder, DATA.encode() + tail), Config)
