"""A setting or a flag that can have no effect is refused."""

import os
import resource
import shutil

import pytest

import xaudit
from tests.helpers import NO_EXPLAINER, cli, config_file, mixed, process, saved

MAIL = {"to": "a@example.org", "sender": "b@example.org", "host": "127.0.0.1", "security": "none"}
SCORES = {"models": {"m": {"scores": "age"}}}


@pytest.mark.parametrize(
    ("config", "key"),
    [
        ({"data": {"test": "data.csv"}, "split": {"test": 0.5}}, "split.test"),
        (SCORES | {"split": {"test": 1, "validation": 0.3}}, "split.validation"),
        ({"selection": {"folds": 3}}, "selection.folds"),
        (SCORES | {"deployment_model": True}, "deployment_model"),
        ({"threshold": 0.3, "models": {"m": {"type": "tree", "threshold": 0.4}}}, "threshold"),
        (
            {
                "models": {
                    "m": {"type": "tree", "params": {"max_depth": 2}, "grid": {"max_depth": 3}}
                }
            },
            "models.m.params.max_depth",
        ),
        ({"models": {"m": {"scores": "age", "columns": "income"}}}, "models.m.columns"),
        ({"checks": {"limits": {"drift": 0.5, "drift_fail": 0.3}}}, "checks.limits.drift"),
        ({"checks": {"limits": {"selection_ratio": 0.9}}}, "checks.limits.selection_ratio"),
        ({"email": MAIL | {"password_env": "SECRET"}}, "email.password_env"),
    ],
)
def test_a_key_that_the_rest_of_the_config_disables(tmp_path, config, key):
    done = cli("validate", config_file(tmp_path, mixed(), **config))
    assert done.exit_code == 2 and f": {key}: this has no effect, since" in done.stderr


def test_a_shared_base_may_hold_keys_that_one_config_does_not_use(tmp_path):
    saved("selection: {folds: 3}\nchecks: {limits: {proxy: 0.5}}", tmp_path, "house.yaml")
    config = config_file(tmp_path, mixed(), extends="house.yaml")
    assert cli("validate", config).exit_code == 0
    done = cli("run", config, "--set", "selection.folds=4", "--out", tmp_path / "run")
    assert done.exit_code == 2 and "--set selection.folds: this has no effect" in done.stderr


def test_only_an_explainer_that_is_off(tmp_path):
    config = config_file(tmp_path, mixed(), explain={"lime": {"enabled": False}})
    with pytest.raises(xaudit.ConfigError, match="--only asks for lime"):
        xaudit.run(config, out=tmp_path / "run", only=["lime"])


@pytest.fixture
def monitor(small_run, tmp_path):
    rows = saved(mixed(seed=1), tmp_path)
    out = tmp_path / "later"
    return lambda *more: cli("monitor", small_run.folder, "--data", rows, "--out", out, *more)


@pytest.mark.parametrize(
    ("assignment", "message"),
    [
        ("threshold=0.2", "--set threshold: monitoring does not use this"),
        ("models.m.params.n_estimators=5", "monitoring does not use this"),
        ("data.target=region", "monitoring does not use this"),
        ("data.drop=age", "monitoring does not use this"),
        ("checks.limits={drift: 0.2, overfit: 0.3}", "--set checks.limits.overfit: monitoring"),
        ("data.sql={url_env: URL, query: select 1}", "either a query or --data"),
        ("data.date=booked", "the rows have no column 'booked'"),
        ("models.m.logged=score", "`logged` is for a loaded model"),
        ("report.mask=incme", "Did you mean 'income'?"),
        ("checks.floors.roc_acu=0.7", "Did you mean 'roc_auc'?"),
        ("checks.floors.rmse=3", "does not suit a binary target"),
        ("checks.counts=drfit", "Did you mean 'drift'?"),
        ("adverse=awful", "awful"),
        ("data.path=other.csv", "data.path is given twice"),
    ],
)
def test_monitoring_refuses_what_it_would_ignore(monitor, tmp_path, assignment, message):
    done = monitor("--set", assignment)
    assert done.exit_code == 2 and message in done.stderr and not (tmp_path / "later").exists()


def test_an_override_may_be_typed_in_any_letter_case(monitor, tmp_path):
    done = monitor("--set", "checks.floors.ROC_AUC=0.99", "--set", "report.labels.INCOME=Salary")
    assert "fail" in done.stdout.splitlines()[0]
    assert "Salary" in (tmp_path / "later/index.html").read_text()


@pytest.mark.parametrize(
    "more",
    [
        ("--data", "other.csv"),
        ("--fail-on", "warn", "--fail-on=fail"),
        ("--set", "seed=1", "--set", "seed=2"),
        ("--set", "timeout=5", "--timeout", "9"),
        ("--set", "periods.every=week", "--set", "periods={}"),
    ],
)
def test_a_repeated_flag_whose_first_value_would_be_lost(monitor, more):
    done = monitor(*more)
    assert done.exit_code == 2
    assert "more than once" in done.stderr or "given twice" in done.stderr


def test_send_takes_only_the_settings_of_mail(small_run):
    done = cli("send", small_run.folder, "--set", "report.mask=age")
    assert done.exit_code == 2 and "--set report.mask: `xaudit send`" in done.stderr


@pytest.mark.parametrize(
    ("more", "message"),
    [
        (("--set", "threshold=0.2"), "--set threshold: `xaudit explain` does not use this"),
        (("--set", "explain.pdp.points=5"), "does not use this"),
        (("--set", "notice.closing=Regards"), "only with --notice"),
        (("--set", "report.mask=incme"), "Did you mean 'income'?"),
        (("--set-feature", "age=20", "--set-feature", "AGE=30"), "more than once"),
    ],
)
def test_explain_refuses_what_it_would_ignore(small_run, tmp_path, more, message):
    rows = saved(mixed()[:1], tmp_path)
    done = cli("explain", small_run.folder, "--rows", rows, "--out", tmp_path / "why", *more)
    assert done.exit_code == 2 and message in done.stderr and not (tmp_path / "why").exists()


@pytest.mark.parametrize("assignment", ["baseline=.", "report.pdf=true", "timeout=5"])
def test_reproduce_refuses_what_it_would_ignore(small_run, assignment):
    done = cli("reproduce", small_run.folder, "--set", assignment)
    assert done.exit_code == 2 and "`xaudit reproduce` does not use this" in done.stderr


def test_a_rejection_has_no_last_day(small_run):
    given = "--key", "key", "--role", "risk", "--decision", "reject", "--expires", "2999-01-01"
    assert "--expires is for an approval" in cli("sign", small_run.folder, *given).stderr


@pytest.mark.slow
@pytest.mark.parametrize("command", ["run", "monitor", "sign"])
def test_a_full_disk_gives_a_message(small_run, tmp_path, command):
    run = shutil.copytree(small_run.folder, tmp_path / "run")
    config = config_file(tmp_path, mixed(seed=3))
    arguments = {
        "run": [config, "--out", tmp_path / "out", "--only", *NO_EXPLAINER],
        "monitor": [run, "--data", tmp_path / "data.csv", "--out", tmp_path / "out"],
        "sign": [run, "--key", "key", "--role", "risk", "--decision", "approve"],
    }
    done = process(
        command,
        *arguments[command],
        env=os.environ | {"PYTHONDONTWRITEBYTECODE": "1"},
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100)),
    )
    assert done.returncode == 1 and "File too large" in done.stderr
    assert "Traceback" not in done.stderr and not (tmp_path / "out").exists()
