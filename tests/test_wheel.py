"""The wheel holds all that the demo needs."""

import os
import shutil
import subprocess
import sys
import zipfile

import pytest

from tests.helpers import ROOT

pytestmark = pytest.mark.slow


def test_the_demo_runs_from_the_wheel_alone(tmp_path, credit):
    source, site = tmp_path / "source", tmp_path / "site"
    for name in ("pipeline", "templates", "configs"):
        ignored = shutil.ignore_patterns("__pycache__", "*.egg-info", "hotel_*.csv*")
        shutil.copytree(ROOT / name, source / name, ignore=ignored)
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, source)
    build = [sys.executable, "-m", "build", "--wheel", "--no-isolation", source]
    subprocess.run(build, check=True, capture_output=True)
    with zipfile.ZipFile(next(source.glob("dist/*.whl"))) as wheel:
        wheel.extractall(site)
    script = (
        "import atexit, sys; from xaudit.commands.cli import main;"
        "atexit.register(lambda: print(*(m.__file__ for n, m in list(sys.modules.items())"
        " if n.startswith('xaudit')))); main()"
    )
    done = subprocess.run(
        [sys.executable, "-c", script, "demo"],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": str(site)},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    assert str(site) in done.stdout and str(ROOT) not in done.stdout
    # The same code and data, so the same results.
    results = next(tmp_path.glob("reports/credit-risk-*/results.json"))
    assert results.read_bytes() == (credit.folder / "results.json").read_bytes()
    packed = {path.relative_to(site / "xaudit") for path in site.glob("xaudit/**/*.py")}
    package = ROOT / "pipeline/xaudit"
    assert packed >= {path.relative_to(package) for path in package.rglob("*.py")}
