import numpy as np
import pytest

import analysis
from pipeline import simulate, sweep
from pipeline.checks import InputError
from pipeline.gittins import prior_index
from pipeline.policies import FixedRun, Gittins, TwoTarget
from pipeline.priors import Beta, Uniform


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    path = tmp_path_factory.mktemp("discounted") / "all.zarr"
    policies = [Gittins(0.9), FixedRun(3), TwoTarget()]
    sweep([Uniform(), Beta(1, 3)], policies, horizon=150, replicates=4_000, checkpoints="all", store=path)
    return analysis.open_sweep(path)


def test_it_is_the_sum_over_each_pull():
    paths = simulate(Uniform(), Gittins(0.5), 100, 30, checkpoints="all")
    rewards = np.diff(paths.successes, prepend=0) @ 0.5 ** np.arange(100)
    found = analysis.discounted_reward(paths, 0.5)

    np.testing.assert_allclose(found.reward, rewards, atol=1e-14)
    assert found.standard_error.item() == pytest.approx(rewards.std(ddof=1) / 30**0.5)


def test_the_gittins_policy_earns_the_fresh_index_and_another_less(store):
    found = analysis.discounted_reward(store.sel(policy=store.policy_single_path))

    for prior in (Uniform(), Beta(1, 3)):
        cells = found.sel(prior=prior.label)
        z = (cells["mean"] - prior_index(prior, 0.9) / 0.1) / cells.standard_error
        # Five standard errors: a false alarm once in a million.
        assert abs(z.sel(policy=Gittins(0.9).label)) < 5
        assert z.sel(policy=FixedRun(3).label) < -5
        assert cells["tail"].item() == pytest.approx(0.9**150 / 0.1)


def test_an_unfinished_cell_has_no_mean():
    paths = simulate(Uniform(), Gittins(0.5), 20, 3, checkpoints="all")
    paths.successes[2, 10:] = np.nan

    assert np.isnan(analysis.discounted_reward(paths, 0.5)["mean"])


@pytest.mark.parametrize(
    ("select", "discount", "message"),
    [
        (lambda ds: ds, 0.9, "two_target.* is tuned afresh"),
        (lambda ds: ds.sel(policy=TwoTarget().label), 0.9, "two_target.* is tuned afresh"),
        (lambda ds: ds.isel(n=slice(0, None, 2)), 0.5, "checkpoints=all"),
        (lambda ds: ds, 0.99, "Use horizon=688 or more"),
        (lambda ds: ds, 1, "discount=1"),
        (lambda ds: ds.sel(policy=FixedRun(3).label), None, "0 different discounts"),
        (lambda ds: ds.isel(replicate=[]), 0.9, "replicates above 0"),
    ],
)
def test_refuses(store, select, discount, message):
    with pytest.raises(InputError, match=message):
        analysis.discounted_reward(select(store), discount)
