import json
import os
import subprocess
import sys
import threading

from tests.helpers import config_file, mixed
from xaudit.job import warm_up

WARM_THEN_AUDIT = """
import json, sys
from numba.core.dispatcher import Dispatcher
import xaudit
from xaudit.job import warm_up

def kernels():
    return {
        f"{module.removeprefix('xaudit.trees.')}.{name}":
            [sum(one.stats.cache_misses.values()), sum(one.stats.cache_hits.values())]
        for module in list(sys.modules) if module.startswith("xaudit.trees.")
        for name, one in vars(sys.modules[module]).items() if isinstance(one, Dispatcher)
    }

for task in warm_up.later_needs(trees=True):
    task()
warmed = kernels()
run = xaudit.run(sys.argv[1], out=sys.argv[2], jobs=1, force=True)
print(json.dumps([warmed, kernels(), run.exit_code]))
"""


def test_the_warm_up_leaves_an_audit_nothing_to_compile(tmp_path):
    printed = subprocess.check_output(
        [
            sys.executable,
            "-c",
            WARM_THEN_AUDIT,
            config_file(tmp_path, mixed(rows=600)),
            tmp_path / "run",
        ],
        env=os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "compiled")},
    )
    warmed, after_audit, exit_code = json.loads(printed)
    assert after_audit == warmed and exit_code == 0
    compiled_here, loaded = [1, 0], [0, 1]
    assert warmed["leaf_masks._add_bundle"] == compiled_here
    assert warmed["path_shap._accumulate"] == warmed["interventional_shap._accumulate"] == loaded


def test_compiled_kernels_load_without_the_compiler_being_set_up():
    script = (
        "import sys; from xaudit.trees import rehearsal as r;"
        "r.what_if(); r.counterfactual(); r.refit(); r.shap();"
        "print('numba.np.arraymath' in sys.modules)"
    )
    command = [sys.executable, "-c", script]
    subprocess.check_output(command)  # compiles them, if no other test has
    assert subprocess.check_output(command).strip() == b"False"


def test_a_task_that_fails_stops_nothing():
    reached = threading.Event()
    with warm_up.meanwhile([lambda: 1 / 0, reached.set]):
        assert reached.wait(30)
