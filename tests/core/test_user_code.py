"""Scripts that lie in different folders must each get their own modules."""

import importlib

import pytest

from xaudit.core.store import user_code


@pytest.mark.parametrize("has_init_file", [True, False])
def test_each_script_imports_the_package_beside_it(tmp_path, has_init_file):
    rates = []
    for rate in (1, 2):
        package = tmp_path / str(rate) / "tariff"
        package.mkdir(parents=True)
        (package / "rates.py").write_text(f"RATE = {rate}")
        if has_init_file:
            (package / "__init__.py").touch()
        with user_code.beside(package.with_name("score.py")):
            # This is what `from tariff import rates` does.
            rates.append(importlib.__import__("tariff", fromlist=["rates"]).rates.RATE)
    assert rates == [1, 2]
