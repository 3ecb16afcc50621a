"""A sweep says as it closes whether its replicates refute its exact curves."""

import pytest

from pipeline import exact
from pipeline.cli import main
from pipeline.policies import FixedRun, GrowingRun
from pipeline.priors import Discrete, Uniform
from tests.sweeps.support import run

SMALL = {"horizon": 10**9, "replicates": 200, "checkpoints": 1, "exact": True}


@pytest.mark.parametrize("by_command", [False, True])
def test_a_wrong_curve_is_named_and_a_right_one_is_not(by_command, monkeypatch, capsys):
    curves = exact.exact_curves
    monkeypatch.setattr(exact, "exact_curves", lambda prior, _, n: curves(prior, FixedRun(2), n))
    if by_command:
        main(["policy.k=2,3", "checkpoints=1", "optimum=false", "cluster=inline"])
    else:
        run(Uniform(), [FixedRun(2), FixedRun(3)], **SMALL)
    warning = capsys.readouterr().err

    assert "the replicates disagree with the exact curve" in warning
    assert f"fixed_run(k=3) on {Uniform().label}: at " in warning
    assert "k=2" not in warning


@pytest.mark.parametrize(
    ("prior", "policy"),
    [
        (Discrete([0, 0.665, 1], [0.087, 0.58, 0.333]), GrowingRun()),
        (Discrete([0.25, 0.5, 1], [0.5, 0.5, 1e-13]), FixedRun(1)),
    ],
)
def test_a_mean_that_rests_on_rare_runs_raises_no_alarm(prior, policy, capsys):
    cell = run(prior, policy, **SMALL | {"horizon": 10**15}).squeeze().compute()
    errors = cell.pseudo_regret.std("replicate") / 200**0.5

    assert (abs(cell.pseudo_regret.mean("replicate") - cell.expected_regret) > 10 * errors).any()
    assert "disagree" not in capsys.readouterr().err
