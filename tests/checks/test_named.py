"""What the user names for the checks, a forecast or segments, and what they test unasked."""

import numpy as np
import pytest
from scipy.special import expit
from sklearn.metrics import root_mean_squared_error

import xaudit
from tests.checks.worlds import LINEAR, NOISE, F, audit, clean, counted, finding, results
from tests.helpers import NO_EXPLAINER, cli, config_file, saved
from xaudit.checks.fairness.traits import named_like_traits
from xaudit.core.errors import ConfigError
from xaudit.runs.folder import RunFolder

AMOUNTS = F.assign(y=(3 * F.a + F.b**2 + NOISE).round(3))


@pytest.mark.parametrize(
    ("forecast", "status"),
    [
        (F.a, "pass"),
        (2.5 * F.a + 1, "warn"),  # The linear model is better than this, but not by a tenth.
        (3 * F.a + F.b**2, "fail"),
    ],
)
def test_the_model_must_beat_the_users_forecast(forecast, status):
    model = audit(AMOUNTS.assign(usual=forecast), checks={"naive": "usual"})
    assert finding(model, "baseline.forecast").status == status


def test_the_forecasts_error_is_scikit_learns_and_it_is_no_feature():
    frame = AMOUNTS.assign(usual=2 * F.a)
    test = frame[1500:]
    run = results(frame[:1500], test, checks={"naive": "usual"})
    assert "usual" not in run.data.features
    assert run.models["m"].forecast.forecast == pytest.approx(
        root_mean_squared_error(test.y, test.usual)
    )


def test_named_segments_have_the_figures_of_their_rows(tmp_path):
    frame = clean(rows=12_000)
    frame["fold"] = np.where(frame.index < 3000, "test", "train")
    test = frame[:3000]
    settings = {"segments": ["SHOP", "a >= 1 and sex = f"]}
    data = {"drop": ["sex", "fold"], "test": str(saved(test, tmp_path, "test.csv"))}
    config = config_file(tmp_path, frame[3000:], data=data, models=LINEAR, checks=settings)
    run = xaudit.run(config, out=tmp_path / "run", only=NO_EXPLAINER)
    folder = RunFolder(run.folder)
    predictions = folder.scores()["m"]["predictions"][:, 0]
    segments = folder.results.models["m"].named_segments.segments
    masks = {level: test.shop == level for level in "pqr"}
    masks["a >= 1 and sex = f"] = (test.a >= 1) & (test.sex == "f")
    assert {segment.text for segment in segments} == masks.keys()
    for segment in segments:
        is_inside = masks[segment.text]
        assert segment.rows == is_inside.sum()
        assert segment.observed == pytest.approx(test.y[is_inside].mean())
        assert segment.predicted == pytest.approx(predictions[is_inside].mean())
    assert "a &gt;= 1 and sex = f" in run.reports["m"].read_text()


def test_a_named_segment_is_judged_even_if_its_column_is_no_feature():
    risk = expit(F.a - 0.5 + 1.5 * (F.sex == "f"))
    frame = F.assign(y=(np.random.default_rng(0).random(len(F)) < risk).astype(int))
    assert "weak_segment.named:sex" in counted(audit(frame, checks={"segments": ["sex"]}))
    assert not counted(audit(F, checks={"segments": ["sex"]}))


@pytest.mark.parametrize(
    ("entry", "message"),
    [("shoop", "shop"), ("shop < p", "have no order"), ("shop = z", "z"), ("a > much", "much")],
)
def test_a_segment_that_does_not_suit_the_data_is_refused(entry, message):
    with pytest.raises(ConfigError, match=message):
        audit(F, checks={"segments": [entry]})


def test_which_names_are_taken_for_traits():
    traits = ["race", "Sex", "age_cat", "applicantAge", "MARITAL STATUS", "is_female"]
    others = ["mileage", "wage", "Essex", "veh_age", "AccountAge", "trace", "percentage"]
    assert named_like_traits([*traits, *others]) == traits


def test_an_input_named_like_a_trait_is_tested_unasked_and_shown_on_page_one():
    risk = expit(F.a - 0.5 + 1.5 * (F.sex == "f"))
    frame = F.assign(y=(np.random.default_rng(0).random(len(F)) < risk).astype(int))
    model = audit(frame, data={"drop": []}, checks={})
    raised = [one for one in model.findings if one.check == "fairness" and one.raised]
    assert model.verdict == "pass"
    assert raised and all(one.advisory and one.features == ["sex"] for one in raised)
    assert any(one.on_page_one for one in raised)


def test_init_proposes_such_inputs(tmp_path):
    path = saved(F, tmp_path)
    assert cli("init", path, "--target", "y", "--out", tmp_path / "c.yaml").exit_code == 0
    assert 'protected: ["sex"]' in (tmp_path / "c.yaml").read_text()


def test_a_model_that_flags_nobody_is_on_page_one():
    rare = F.assign(y=(np.random.default_rng(0).random(len(F)) < expit(F.a / 2 - 3)).astype(int))
    one_sided = finding(audit(rare), "threshold.one_sided")
    assert one_sided.raised and one_sided.on_page_one


def test_a_feature_that_the_model_leans_on_in_vain_is_named():
    frame = F.assign(
        branch=[f"b{code}" for code in np.random.default_rng(0).integers(100, size=4000)]
    )
    model = audit(frame, only=["shap", "permutation"], models={"m": {"type": "lightgbm"}})
    idle = [one.features for one in model.findings if one.kind == "noise" and one.raised]
    assert idle == [["branch"]]


def test_a_simpler_model_that_fails_is_not_advised():
    tree = {"type": "tree", "params": {"max_depth": 4}}
    models = {"m": {"type": "lightgbm", "monotone": {"a": "increasing"}}, "tree": tree}
    frame = AMOUNTS.assign(y=np.sin(3 * F.a) + F.a + NOISE)

    def advises_the_tree(run):
        return any(one.raised and one.kind == "simpler" for one in run.models["m"].findings)

    assert advises_the_tree(results(frame, models=models, checks={}))
    with_direction = results(frame, models=models)
    assert with_direction.models["tree"].verdict == "fail" and not advises_the_tree(with_direction)
