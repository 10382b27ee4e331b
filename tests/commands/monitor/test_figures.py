"""A period's numbers, against scikit-learn, shap and sums by hand."""

import lightgbm
import numpy as np
import pandas as pd
import pytest
from sklearn import metrics as peer

import xaudit
from tests.checks.worlds import finding
from tests.commands.monitor.months import audited, counted, examined, month, opened
from tests.helpers import (
    NO_EXPLAINER,
    SHARED,
    compute,
    load,
    needs_shared,
    read_json,
    rows_of,
    saved,
)
from xaudit.data.reading import parquet
from xaudit.data.summaries.distribution import Distribution
from xaudit.metrics.by_period import PeriodScorer


def design(folder, frame):
    """The saved booster, and its inputs made by hand."""
    inputs = read_json(folder / "results.json")["models"]["m"]["fit"]["card"]["inputs"]
    columns = [
        frame[one["feature"]].map({level: at for at, level in enumerate(one["levels"])})
        if one["levels"]
        else frame[one["feature"]]
        for one in inputs
    ]
    return lightgbm.Booster(model_file=folder / "models/m.txt"), np.column_stack(columns).astype(
        float
    )


def psi(then, now, edges):
    old, new = (np.bincount(np.searchsorted(edges, x), minlength=10) / len(x) for x in (then, now))
    return ((new - old) * np.log(new / old)).sum()


@pytest.mark.parametrize("rows", [1500, 60_000])  # the second goes through the kernels
def test_each_months_figures(audit, rows):
    frame = pd.concat([month(at, rows).assign(income=lambda f: f.income * 0.8) for at in (12, 13)])
    booster, X = design(audit.run.path, frame)
    frame = frame.assign(p=booster.predict(X), bad=frame.y == "bad")
    model, trained = examined(audit, frame), audit.training_rows.X[:, 0]
    assert model.metrics["roc_auc"].value == pytest.approx(peer.roc_auc_score(frame.bad, frame.p))
    by_month = frame.groupby(frame.booked.dt.strftime("%Y-%m-01"))
    for period, (start, own) in zip(model.periods, by_month, strict=True):
        assert (period.start, period.rows) == (start, rows)
        assert period.metrics["roc_auc"].value == pytest.approx(
            peer.roc_auc_score(own.bad, own.p), 1e-12
        )
        assert period.metrics["log_loss"].value == pytest.approx(peer.log_loss(own.bad, own.p))
        assert period.levels["bad"].value == pytest.approx(own.bad.mean() / own.p.mean())
        assert period.flagged.value == pytest.approx((own.p >= 0.25).mean())
        favoured = (own.p < 0.25).groupby(own.sex).mean()
        assert [group.favourable for group in period.groups["sex"]] == pytest.approx(favoured)
        for seen, then, now in (
            (period.input_drift["income"], trained, own.income),
            (period.score_drift.value, audit.test_arrays["predictions"][:, 0], own.p),
        ):
            edges = np.quantile(then, np.arange(1, 10) / 10, method="inverted_cdf")
            assert seen == pytest.approx(psi(then, now, edges), rel=0.02)


def test_what_moved_the_score_is_lightgbms_own_shap(tmp_path):
    training = pd.concat([month(at, 400) for at in range(12)])
    audit, frame = opened(audited(tmp_path, training)), month(12).assign(debt=lambda f: f.debt + 8)
    earlier = training.iloc[audit.training_rows.lines - 2]
    (booster, then), now = design(audit.run.path, earlier), design(audit.run.path, frame)[1]
    old, new = (booster.predict(X, pred_contrib=True)[:, :-1] for X in (then, now))
    moves = examined(audit, frame).periods[0].moves
    assert [m.contribution.value for m in moves.values()] == pytest.approx(
        new.mean(0) - old.mean(0)
    )
    assert moves["debt"].spreads == pytest.approx((old[:, 1].std(), new[:, 1].std()))
    undone = booster.predict(now).mean() - booster.predict(now - [0, 8, 0, 0]).mean()
    assert moves["debt"].prediction == pytest.approx(undone, rel=0.1)


@pytest.mark.parametrize("kind", ["linear", "random_forest", "sklearn.naive_bayes.GaussianNB"])
def test_a_run_without_its_rows_gives_the_same(kind, tmp_path_factory):
    models = {"m": {"type": kind, "params": {"n_estimators": 10} if "forest" in kind else {}}}
    frame, found = month(12).assign(debt=lambda f: f.debt + 8), []
    for kept in (True, False):
        folder = audited(tmp_path_factory.mktemp("run"), models=models, store_rows=kept)
        assert (folder / "models/rows.npz").exists() == kept
        found.append(examined(opened(folder), frame).periods[0])
    assert found[0].input_drift == found[1].input_drift and found[0].metrics == found[1].metrics
    assert found[0].moves["debt"].prediction == found[1].moves["debt"].prediction > 0.03
    if kind in ("linear", "random_forest"):
        kept, summed = (dict(one.moves["debt"].contribution) for one in found)
        assert kept == pytest.approx(summed)


def test_batches_change_nothing(audit, monkeypatch):
    frame = pd.concat([month(12, 3000), month(13, 3000)]).sample(frac=1, random_state=0)
    frame["region"] = frame.region.mask(frame.age > 70, "new " + (frame.index // 1000).astype(str))
    whole = examined(audit, frame)
    monkeypatch.setattr(parquet, "batch_rows", lambda _: 700)
    for one, other in zip(whole.periods, examined(audit, frame).periods, strict=True):
        assert (one.digest, one.metrics, one.groups) == (other.digest, other.metrics, other.groups)
        assert one.input_drift == pytest.approx(other.input_drift, abs=1e-3)
        assert one.moves["region"].contribution == other.moves["region"].contribution


def test_thinning_moves_no_share_by_much():
    values = np.r_[np.zeros(30_000), np.random.default_rng(0).lognormal(size=70_000)]
    parts = [Distribution.of(part, np.ones(len(part))).thinned() for part in np.split(values, 20)]
    whole = parts[0]
    for part in parts[1:]:
        whole = (whole + part).thinned()
    shares = np.searchsorted(np.sort(values), whole.values, "right") / len(values)
    assert len(whole.values) <= 2001 and whole.weights.cumsum() / 1e5 == pytest.approx(
        shares, abs=2e-3
    )


@pytest.mark.slow
def test_intervals_by_sections_cover():
    schema, covered = load(month(0), drop=["booked"])[0], 0
    for seed in range(300):
        generator = np.random.default_rng(seed)
        y = generator.random(6000) < 0.2
        scores = (generator.normal(size=6000) + y)[:, None] / 20 + 0.5
        auc = PeriodScorer(schema, 0.5, None, 0, seed).metrics(rows_of(scores, y), scores)[
            "roc_auc"
        ]
        covered += auc.low < 0.76025 < auc.high  # the normal distribution at 1 / √2
    assert 0.92 <= covered / 300 <= 0.98


def other(task):
    def made(frame):
        rate = np.exp(frame.debt.fillna(10) / 15 - 1)
        generator = np.random.default_rng(len(frame))
        years = generator.uniform(0.2, 1, len(frame))
        ys = {
            "regression": 10 * rate + generator.normal(size=len(frame)),
            "counts": generator.poisson(rate * years),
            "multiclass": np.where(
                frame.age + generator.normal(0, 15, len(frame)) > 65, "old", frame.y
            ),
        }
        return frame.assign(y=ys[task], years=years, w=frame.age % 3 + 1)

    return made


@pytest.mark.parametrize("task", ["regression", "counts", "multiclass"])
def test_other_targets_with_weights(task, tmp_path):
    made, data = other(task), {"weight": "w"} | ({"exposure": "years"} if task == "counts" else {})
    config = {"threshold": 0.5, "adverse": "bad" if task == "multiclass" else None}
    training = made(pd.concat([month(at, 1000) for at in range(12)]))
    audit, frame = opened(audited(tmp_path, training, data, **config)), made(month(12, 6000))
    model = examined(audit, frame)
    booster, X = design(audit.run.path, frame)
    p, weights = booster.predict(X), {"sample_weight": frame.w}
    if task == "regression":
        seen, expected = "r2", peer.r2_score(frame.y, p, **weights)
    elif task == "counts":
        seen, expected = "actual_to_expected", frame.w @ frame.y / (frame.w @ (p * frame.years))
    else:
        seen, expected = "log_loss", peer.log_loss(frame.y, p, **weights)
    assert model.verdict == "pass" and model.metrics[seen].value == pytest.approx(expected)
    wrong = frame.y.mask(frame.age < 30, "bad") if task == "multiclass" else frame.y * 2
    assert "calibration.level" in counted(examined(audit, frame.assign(y=wrong)))
    run = xaudit.monitor(audit.run.path, frame, out=tmp_path / "watched")
    assert "Period by period" in run.reports["m"].read_text()


def test_an_audit_shows_its_tests_periods_and_finds_decay():
    frame = pd.concat([month(at, 1500) for at in range(12)], ignore_index=True)
    given = {"split": {"method": "time", "column": "booked", "test": 0.5}, "resamples": 100}
    given |= {"models": {"m": {"type": "linear"}}, "data": {"drop": ["sex"]}}
    sound = compute(frame, NO_EXPLAINER, **given).models["m"]
    assert [one.start[:7] for one in sound.periods] == [f"2020-{at:02}" for at in range(7, 13)]
    assert (
        sum(one.rows for one in sound.periods) == 9000 and finding(sound, "decay").status == "pass"
    )
    late = frame.index[frame.booked >= "2020-11-01"][::2]
    frame.loc[late, "y"] = np.random.default_rng(0).permutation(frame.y[late])
    decayed = compute(frame, NO_EXPLAINER, **given | {"periods": {"every": "quarter"}}).models["m"]
    assert finding(decayed, "decay").counts and len(decayed.periods) == 2


@pytest.mark.slow
@needs_shared
def test_the_hotel_model_decays_as_scikit_learn_says(tmp_path):
    frame = pd.read_csv(SHARED / "hotel_bookings.csv.gz")
    parts = ["arrival_date_year", "arrival_date_month", "arrival_date_day_of_month"]
    day = pd.to_datetime(frame[parts].astype(str).agg("-".join, axis=1), format="%Y-%B-%d")
    leaks = ["reservation_status", "reservation_status_date", "assigned_room_type"]
    data = {"path": saved(frame[day < "2016-10"], tmp_path), "target": "is_canceled"}
    data |= {
        "drop": [*leaks, "required_car_parking_spaces"],
        "dates": {"day": parts},
        "date": "day",
    }
    config = {"data": data, "models": {"m": {"type": "lightgbm"}}, "resamples": 50}
    run, later = (
        xaudit.run(config, out=tmp_path / "audit", only=NO_EXPLAINER),
        frame[day >= "2016-10"],
    )
    watched = xaudit.monitor(run, saved(later, tmp_path, "later.csv"), out=tmp_path / "later")
    booster, X = design(run.folder, later)
    by_month = later.assign(p=booster.predict(X)).groupby(day.dt.to_period("M"))
    model = watched.results["models"]["m"]
    seen = [one["metrics"]["roc_auc"]["value"] for one in model["periods"]]
    assert seen == pytest.approx(
        [peer.roc_auc_score(g.is_canceled, g.p) for _, g in by_month], 1e-12
    )
    assert len(seen) == 11 and seen[0] > seen[-1] + 0.08
    assert any(one["id"] == "decay" and one["status"] == "warn" for one in model["findings"])
