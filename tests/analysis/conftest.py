import pytest

import pipeline
from analysis.report import pictures
from pipeline.policies import FixedRun, GrowingRun, RandomRun, Thompson, TwoTarget, m_dist
from pipeline.priors import Discrete, Uniform


@pytest.fixture(scope="session")
def store(tmp_path_factory):
    """A store with exact, tuned, early-stopping and undefined cells, whose labels are out of order."""
    path = tmp_path_factory.mktemp("sweep") / "mixed.zarr"
    policies = [
        *map(FixedRun, (10, 2, 1)),
        GrowingRun(),
        RandomRun(m_dist.Tail()),
        RandomRun(m_dist.Poisson()),
        TwoTarget(),
        Thompson(max_horizon=100),
    ]
    pipeline.sweep([Uniform(), Discrete()], policies, 10**6, 40, path, cluster="inline", progress=False)
    return path


@pytest.fixture
def few_figures(monkeypatch):
    monkeypatch.setattr(pictures, "FIGURES", {"gap": pictures.FIGURES["gap"]})
