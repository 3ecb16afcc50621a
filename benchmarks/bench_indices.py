"""Normal and Whittle indices, on one thread, beside a numba script and markovianbandit-pkg."""

import importlib.util
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.bench_gittins import timed
from benchmarks.harness import Row, time_call, time_command
from pipeline import gittins
from tests.gittins.normal_twin import plain_bonuses

FEATURE = "indices"


def normal_rows(quick):
    for discount, pulls, limit in (
        [(0.9, 10, None)] if quick else [(0.99, 1_000, 1), (0.9, 30, None), (0.999, 1_000, None)]
    ):
        table, ours = timed(partial(gittins.normal_table, discount, pulls))
        case = f"Normal table of {pulls:,} pulls, discount {discount}"
        if quick:
            assert (np.diff(table["index"]) < 0).all()
            yield Row(FEATURE, "python", case, ours)
            continue
        # The coarsest settings that keep the script within the same 1e-6.
        script = partial(plain_bonuses, discount, 1, pulls, order=12, panel=7.0, folds=13.0, cut_off=1e-6)
        expected, theirs = timed(script, 1)
        np.testing.assert_allclose(table["index"], expected, rtol=2e-6)
        yield Row(FEATURE, "python", case, ours, "Gauss–Legendre induction", theirs, 2, limit)


def random_arm(rng, size):
    return *rng.dirichlet(np.ones(size), (2, size)), *rng.random((2, size))


def peer_indices(arm, discount):
    """Return the peer's indices, with indexability tested, and the best time over its one tuning option."""
    with np.errstate():  # importing it changes NumPy's error settings
        from markovianbandit.whittle_computation import compute_whittle_indices

        found = []

        def call(updates):
            found.append(compute_whittle_indices(*arm, discount, True, number_of_updates=updates))

        timings = [time_call(partial(call, updates), 1, False) for updates in (0, 2)]
    assert all(is_indexable for is_indexable, _ in found)
    return found[0][1], min(timings, key=lambda timing: timing.seconds)


def whittle_rows(rng, quick):
    has_peer = not quick and importlib.util.find_spec("markovianbandit") is not None
    if has_peer:
        peer_indices(random_arm(rng, 50), 1)
    for size, discount, target in (
        [(40, 1, None)] if quick else [(300, 1, 2), (2_000, 1, 2.5), (2_000, 0.95, 2.5), (4_000, 1, 2.5)]
    ):
        arm = random_arm(rng, size)
        indices, ours = timed(partial(gittins.whittle_indices, *arm, discount), 1)
        assert np.corrcoef(indices, arm[3] - arm[2])[0, 1] > 0.9
        against = ()
        if has_peer:
            expected, theirs = peer_indices(arm, discount)
            np.testing.assert_allclose(indices, expected, atol=1e-9)
            against = "markovianbandit-pkg", theirs, target
        yield Row(
            FEATURE, "python", f"Whittle indices of {size:,} states, discount {discount}", ours, *against
        )


def command_rows(rng):
    with tempfile.TemporaryDirectory() as folder:
        arm = random_arm(rng, 500)
        for action in (0, 1):
            np.savetxt(Path(folder, f"{action}.csv"), np.column_stack(arm[action::2]), delimiter=",")
        for case, arguments in {
            "one Normal index": "--normal --pulls 7 --discount 0.99",
            "Normal table of 1,000 pulls": "--normal --table 1000 --discount 0.99",
            "restless arm of 500 states from files": "--whittle 0.csv 1.csv --out indices.csv",
        }.items():
            yield Row(
                FEATURE, "command", case, time_command("longrun-gittins", *arguments.split(), cwd=folder)
            )
        found = np.loadtxt(Path(folder, "indices.csv"), delimiter=",", skiprows=1)[:, 1]
        np.testing.assert_allclose(found, gittins.whittle_indices(*arm), atol=1e-12)


def rows(quick):
    rng = np.random.default_rng(0 if quick else None)
    gittins.whittle_indices([[1]], [[1]], [0], [0])  # loads SciPy's BLAS, so that the limit reaches it
    with threadpool_limits(1):
        yield from normal_rows(quick)
        yield from whittle_rows(rng, quick)
    if not quick:
        yield from command_rows(rng)
