import re
from decimal import Decimal

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import analysis
from pipeline import exact, simulate
from pipeline.console.formatting import within_error
from pipeline.policies import AlphaRate, FixedRun, GrowingRun, RandomRun, SuccessRun, TwoTarget, m_dist
from pipeline.priors import Beta, Discrete, Uniform
from pipeline.sweeps import Request, run_requests


@pytest.fixture
def closing(capsys):
    """Run a sweep, and return its table as a dict for each row, with the lines around it."""

    def run(priors, policies, horizon, replicates, **options):
        request = Request(
            priors, policies, horizon, replicates, **{"store": "s.zarr", "checkpoints": 1} | options
        )
        assert run_requests([request], {"name": "inline"}) == 0
        lines = capsys.readouterr().out.split("\n\n")[1].splitlines()
        header = next(line for line in lines if "reward at" in line)
        columns = [*re.finditer(r"\S+( \S+)*", header)]
        starts = [column.start() for column in columns]
        rows = [
            {column[0]: re.split("  +", line[column.start() :])[0] for column in columns}
            | {"note": "".join(re.split("  +", line[starts[-1] :])[1:])}
            for line in lines
            if any(f"  {policy.label}  " in line for policy in request.policies)
        ]
        return [{re.sub(" at .*", "", name): text for name, text in row.items()} for row in rows], lines

    return run


def test_the_best_k_is_that_of_the_exact_curves_and_of_the_analyses(closing):
    priors, policies = [Beta(1, b) for b in range(1, 7)], [FixedRun(k) for k in range(1, 25)]

    rows, lines = closing(priors, policies, 10**9, 2, optimum=False, checkpoints=[10**9])

    best = [row["policy"] for row in rows]
    assert best[4] == "fixed_run(k=7)"
    ds = analysis.open_sweep("s.zarr")
    assert best == analysis.best_policy(ds)["best"].values[:, -1].tolist()
    assert (
        best
        != ds["policy"][ds["pseudo_regret"][..., -1].mean("replicate").values.argmin(axis=1)].values.tolist()
    )
    assert lines[0] == "144 cells: 129 optimal, 15 not optimal."


@pytest.mark.parametrize("has_curves", [True, False])
def test_where_every_policy_stops_early_the_better_one_is_named(closing, has_curves):
    priors = [Uniform()] if has_curves else [Uniform(0, 1 - step / 1000) for step in range(61)]
    policies = [AlphaRate(alpha, max_horizon=1000) for alpha in (0, 0.3)]

    rows, lines = closing(priors, policies, 10**4, 50, exact=has_curves, optimum=False)

    best = [row for row in rows if row["note"].startswith("best")]
    assert best[-1]["policy"] == "alpha_rate(alpha=0.3)"
    assert all(("at 1,000 pulls" in row["note"]) != has_curves for row in rows)
    assert has_curves or "Of those swept, the policy of least mean regret on 12 of the 61 priors:" in lines


def test_an_exact_value_is_shown_in_place_of_the_replicates_beside_the_least_regret(closing):
    prior, policy, n = Beta(1, 3, 0.9), GrowingRun(), 10**4
    regret, least = exact.expected_regret(prior, policy, n), exact.least_regret(prior, n)

    (row,), lines = closing(prior, policy, n, 6)

    assert row["reward"] == f"{0.9 - regret / n:#.6g}"
    shown = [float(row[name]) for name in ("regret", "/ least", "excess")]
    np.testing.assert_allclose(shown, [regret, regret / least, regret - least], rtol=5e-4)
    assert (row["c"], row["limit"], row["in the limit"], row["note"]) == ("0.9", "0.9", "optimal", "")
    assert "Values are exact." in lines


def test_a_simulated_value_has_its_standard_error_and_no_digit_beyond_it(closing):
    gap = simulate(Uniform(), FixedRun(3), 10**4, 100, checkpoints=1)["pseudo_regret"].values[:, -1] / 10**4
    error = gap.std(ddof=1) / 10

    (row,), _ = closing(Uniform(), FixedRun(3), 10**4, 100, exact=False, optimum=False)

    assert 1e-3 < error < 1e-2
    assert row["reward"] == f"{1 - gap.mean():.4f} ± {error:.4f}"
    assert "/ least" not in row


@pytest.mark.parametrize(("replicates", "note"), [(1, "± ?"), (5, "error may be larger")])
def test_a_standard_error_that_cannot_be_trusted_is_marked(closing, replicates, note):
    (row,), _ = closing(Uniform(), FixedRun(3), 100, replicates, exact=False, optimum=False)

    assert note in row["reward"] + row["note"]


def test_no_reward_lies_above_c_though_the_successes_do(closing):
    priors = [Discrete([p], [1]) for p in (0.2, 0.3, 0.4, 0.5, 0.6, 0.7)]

    rows, _ = closing(priors, FixedRun(2), 100, 5, exact=False)

    ds = analysis.open_sweep("s.zarr")
    assert (ds["average_reward"][..., -1].mean("replicate") > ds["c"]).any()
    assert [row["reward"] for row in rows] == [f"{row['c']} ± 0" for row in rows]


def test_tiny_rewards_and_limits_close_to_c_keep_their_digits(closing):
    (tiny,), _ = closing(Uniform(0, 2e-7), FixedRun(1), 1000, 0, optimum=False)
    close, _ = closing(Discrete(), [FixedRun(20), FixedRun(50)], 1000, 0, store="close.zarr", optimum=False)

    assert [tiny[name] for name in ("c", "reward", "limit")] == ["2e-7", "1.00000e-7", "1e-7"]
    assert 0.75 - float(close[0]["limit"]) == pytest.approx(
        0.75 - exact.limit(Discrete(), FixedRun(20)), rel=0.05
    )
    assert close[1]["limit"] == "under c"


def test_an_excess_smaller_than_the_exact_values_error_is_not_given_digits(closing):
    (row,), _ = closing(Uniform(), FixedRun(1), 1, 0)

    assert row["excess"].startswith("< ")
    assert float(row["excess"][2:]) < 1e-5


def test_a_table_with_no_numbers_does_not_call_them_exact(capsys):
    request = Request(Discrete(), TwoTarget(), 100, 0, store="s.zarr")

    assert run_requests([request], {"name": "inline"}) == 0

    printed = capsys.readouterr().out
    assert "undefined" in printed
    assert "Values are exact" not in printed


@settings(derandomize=True, deadline=None)
@given(st.floats(1e-20, 1e20), st.floats(1e-12, 10), st.integers(1, 8), st.sampled_from([-1, 1]))
def test_an_exact_value_is_rounded_within_its_digits_and_shows_none_below_its_error(
    size, share, digits, sign
):
    value, error = sign * size, share * size

    text = within_error(value, error, digits)

    if text.startswith("<"):
        assert error > size
        assert float(text[1:]) == pytest.approx(size + error, rel=0.05)
    else:
        last_digit = 10.0 ** Decimal(text).normalize().as_tuple().exponent
        assert last_digit > error / 10.001
        assert abs(float(text) - value) <= max(error, 10.0 ** (1 - digits) * size) * 0.5001


def test_ties_are_those_of_the_analyses(closing):
    policies = [FixedRun(2), RandomRun(m_dist.Constant(2)), FixedRun(30), SuccessRun(tuned_for=4)]

    rows, _ = closing(Uniform(), policies, 10**4, 200, exact=False, optimum=False)

    found = analysis.compare(analysis.open_sweep("s.zarr")).squeeze()
    assert [row["policy"] for row in rows if "best" in row["note"]] == ["fixed_run(k=2)", policies[1].label]
    assert ["best" in row["note"] for row in rows] == (found["rank"] == 1).values.tolist()
    assert [row["policy"] for row in rows if row["note"].startswith("best")] == [
        found["mean"].idxmin().item()
    ]
    assert rows[-1]["limit"] == "random"
