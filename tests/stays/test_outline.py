"""The outline sees every step wider than 0.01% of f, and the sampler's lines lie above it."""

import math

import numpy as np
import pytest

from pipeline import InputError
from pipeline.policies.step_function import from_formula, from_knots
from pipeline.simulation.boundaries.jump_lines import jump_lines_of
from pipeline.stays.outline import outline_of
from tests.exact.boundaries.cases import between
from tests.stays.rough_lines import STEP, RoughLine, random_features


def test_a_step_of_the_narrowest_width_is_found_wherever_it_lies():
    """It is 8% as high as the noise. Some of these starts fall in the first or the last gap of a block."""
    for start in np.geomspace(1e6, 1.046e6, 600).round():
        step = RoughLine(1.5, 10.0, (STEP, start, math.ceil(1e-4 * start), 1.0))
        assert start in outline_of(step.needed(), 3e6).failures


@pytest.mark.parametrize("seed", range(20))
def test_the_top_of_a_step_is_a_knot_at_any_scale(seed):
    rng = np.random.default_rng(seed)
    slope, start = between(rng, 0.01, 10), round(between(rng, 1e8, 1e13))
    step = RoughLine(slope, 0.0, (STEP, start, math.ceil(between(rng, 1e-4, 0.1) * start), 1.0))
    assert start in outline_of(step.needed(), 1e15).failures


def test_a_line_has_few_knots_and_they_end_at_the_horizon():
    outline = outline_of(RoughLine(1.5, 10.0).needed(), 1e15)
    pulls = outline.failures + outline.successes

    assert len(pulls) < 700
    assert pulls[-2] <= 1e15 < pulls[-1] < 1.0001e15


def probes(rng, features, last):
    """Return failures at every scale, and at and just after each feature's start and its first stairs."""
    _, start, width, _ = np.reshape(features, (-1, 4)).T
    corners = (start + width * np.arange(50)[:, None]).ravel()
    return np.concatenate([np.floor(last ** rng.random(3000)), corners - 1, corners, corners + 1])


def assert_lines_above(needed, failures):
    lines = jump_lines_of(needed, 10**13).lines[:, None]
    for name, ends in (("near", lines["near_end"]), ("far", lines["near_end"][-1:])):
        heights = lines[f"{name}_value"] + lines[f"{name}_slope"] * (failures - lines["start"])
        covered = (lines["start"] <= failures) & (failures <= ends)
        assert (needed.at(failures) <= heights)[covered].all()


@pytest.mark.parametrize("seed", range(25))
def test_the_lines_lie_above_steps_and_stairs(seed):
    rng = np.random.default_rng(seed)
    features = random_features(rng, 100, 1e12, lambda start: between(rng, 1e-4, 0.1) * start)
    needed = RoughLine(between(rng, 0.01, 10), between(rng, 1, 1e4), features).needed()
    assert_lines_above(needed, probes(rng, features, 1e13))


def even_stairs(failures, parameters):
    slope, dip, stair = parameters[0], parameters[1], parameters[2]
    return stair * np.floor(max(slope * failures - dip * math.sqrt(failures), 0.0) / stair)


@pytest.mark.parametrize("seed", range(12))
def test_the_lines_lie_above_broken_lines_and_stairs_of_any_width(seed):
    rng = np.random.default_rng(seed)
    stairs = from_formula(even_stairs, [1.5, rng.uniform(0, 30), [1, 7.5, 1000, 10**6][seed % 4]])
    for needed in (from_knots(*np.sort(1e12 ** rng.random((2, rng.integers(2, 9))))), stairs):
        levels = needed.at(np.floor(1e13 ** rng.random(2000)))
        assert_lines_above(needed, needed.first_above(levels).clip(max=1e13))


def test_the_lines_are_within_the_noise_a_little_way_from_a_kink():
    needed = from_knots([10**11, 10**15], [0, 3 * 10**15])
    lines = jump_lines_of(needed, 10**15).lines
    failures = np.array([0.999e11, 1.001e11])
    own = lines[np.searchsorted(lines["start"], failures) - 1]
    heights = own["near_value"] + own["near_slope"] * (failures - own["start"])
    assert (heights - needed.at(failures) < np.sqrt(failures)).all()


def faulty(failures, parameters):
    return parameters[0] if 10**9 <= failures < 1.0002e9 else failures


@pytest.mark.parametrize(
    ("value", "message"), [(math.nan, "gives NaN at f=1,000,0"), (5.0, "falls between 999,9.* and 1,000,0")]
)
def test_a_boundary_is_refused_where_it_falls_or_has_no_value(value, message):
    with pytest.raises(InputError, match=message):
        outline_of(from_formula(faulty, [value]), 1e12)
