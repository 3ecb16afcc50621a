"""The benchmarks run on tiny inputs, so that they cannot rot. Nothing here depends on a time."""

from importlib import import_module

import pytest

from benchmarks.harness import Row, Timing
from benchmarks.table import NAMES


@pytest.mark.parametrize("name", NAMES)
def test_benchmark_runs(name):
    rows = list(import_module(f"benchmarks.bench_{name}").rows(quick=True))
    assert rows
    assert all(row.ours.seconds > 0 for row in rows)


def test_a_missed_target_shows():
    row = Row("f", "python", "", Timing(2, 100), "loop", Timing(3), min_speedup=2, max_seconds=5, max_mb=50)
    assert row.targets == {"≥2x": False, "<5 s": True, "<50 MB": False}
