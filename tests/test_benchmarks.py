"""The benchmarks run on tiny inputs, so that they cannot rot. Nothing here depends on a time."""

from importlib import import_module

import pytest

from benchmarks.harness import Row, Timing
from benchmarks.table import NAMES, known_misses, outcomes


@pytest.mark.heavy
@pytest.mark.parametrize("name", NAMES)
def test_benchmark_runs(name):
    rows = list(import_module(f"benchmarks.bench_{name}").rows(quick=True))
    assert rows
    assert all(row.ours.seconds > 0 for row in rows)


def test_a_missed_target_shows():
    row = Row("f", "python", "", Timing(2, 100), "loop", Timing(3), min_speedup=2, max_seconds=5, max_mb=50)
    assert row.targets == {"≥2x": False, "<5 s": True, "<50 MB": False}


def test_only_a_miss_that_the_manual_does_not_list_fails():
    row = Row("compare", "python", "6 cells", Timing(2), "script", Timing(3), min_speedup=2, max_seconds=1)
    assert dict(outcomes(row, known_misses())) == {"MISSED ≥2x (known)": False, "MISSED <1 s (NEW)": True}
