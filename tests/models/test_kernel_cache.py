import os
import shutil
import subprocess
import sys
from pathlib import Path

import pipeline

CALLER = "from pipeline import callee, jit\n@jit.kernel\ndef run():\n    return callee.value()\n"
CALLEE = "from pipeline.jit import helper\n@helper\ndef value():\n    return {}\n"


def test_editing_a_callee_in_another_file_recompiles(tmp_path):
    package = tmp_path / "pipeline"
    package.mkdir()
    for module in Path(pipeline.__file__).parent.glob("*.py"):
        shutil.copy(module, package)
    (package / "__init__.py").touch()
    (package / "caller.py").write_text(CALLER)

    def run(value):
        (package / "callee.py").write_text(CALLEE.format(value))
        done = subprocess.run(
            [sys.executable, "-B", "-c", "from pipeline.caller import run; print(run())"],
            cwd=tmp_path,
            env={**os.environ, "NUMBA_CACHE_DIR": str(tmp_path / "cache"), "PYTHONPATH": str(tmp_path)},
            capture_output=True,
            text=True,
            check=True,
        )
        return int(done.stdout), "Compiling" in done.stderr

    assert [run(1), run(1), run(2)] == [(1, True), (1, False), (2, True)]
