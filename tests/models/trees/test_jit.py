"""No kernel runs cached code that was compiled from other source."""

import ast
from pathlib import Path

from xaudit.models.trees import jit

PACKAGE = Path(jit.__file__).parent


def compiled_helpers(module):
    """Return the names of a parsed module's functions that are compiled into kernels."""
    names = set()
    for node in module.body:
        if isinstance(node, ast.FunctionDef):
            decorators = {ast.unparse(decorator) for decorator in node.decorator_list}
            if decorators & {"helper", "intrinsic"}:
                names.add(node.name)
    return names


def test_a_change_to_a_shared_file_gives_a_kernel_another_cache(tmp_path, monkeypatch):
    shared_file = tmp_path / "shared.py"
    monkeypatch.setattr(jit, "_SHARED_FILES", (shared_file,))

    def cache_name(shared_source):
        shared_file.write_text(shared_source)
        return jit.kernel(lambda x: x).__qualname__

    assert cache_name("LIMIT = 1") == cache_name("LIMIT = 1")
    assert cache_name("LIMIT = 1") != cache_name("LIMIT = 2")


def test_every_file_whose_helpers_another_file_imports_is_listed_as_shared():
    modules = {file.stem: ast.parse(file.read_bytes()) for file in PACKAGE.glob("*.py")}
    lending = set()
    for module in modules.values():
        for node in module.body:
            if not isinstance(node, ast.ImportFrom):
                continue
            lender = node.module.removeprefix("xaudit.models.trees.")
            imported = {alias.name for alias in node.names}
            if lender in modules and imported & compiled_helpers(modules[lender]):
                lending.add(f"{lender}.py")
    assert "nodes.py" in lending
    assert lending <= set(jit._SHARED_FILES)
