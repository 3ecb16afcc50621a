import io

import numpy as np
import pytest
from matplotlib.colors import to_hex
from matplotlib.figure import Figure

import analysis
from analysis import figures
from analysis.figures.layout import NothingToDraw
from pipeline import InputError
from pipeline.gittins import bernoulli_table
from tests.analysis.report_support import clipped_text
from tests.analysis.support import SAMPLE, dataset

OF_SWEEPS = sorted(set(figures.__all__) - {"index_map"})
UNIFORM = "uniform(low=0, high=1)"
N = 10 ** np.arange(10)


@pytest.fixture(scope="module")
def ds(store):
    return analysis.open_sweep(store).compute()


def legend(figure):
    return [text.get_text() for text in figure.legends[0].get_texts()]


def has_line(axes, values):
    return any(
        np.shape(y := line.get_ydata()) == values.shape and np.allclose(y, values) for line in axes.lines
    )


def bars(axes):
    """Return the n and the two ends of each vertical bar."""
    segments = [segment for drawn in axes.collections for segment in drawn.get_segments()]
    return np.array([(n, low, high) for (n, low), (_, high) in segments]).reshape(-1, 3).T


def tick_labels(axis):
    return axis.get_major_formatter().format_ticks(axis.get_majorticklocs())


def test_the_gap_figure_has_the_exact_curve_the_limit_and_the_least_regret_and_no_noise(ds):
    cell = ds.sel(policy="fixed_run(k=1)")

    discrete, uniform = figures.gap(cell).axes

    assert has_line(discrete, (cell["expected_regret"][0] / ds["n"]).values)
    assert has_line(discrete, np.array([0.75 - 0.625]))
    assert has_line(uniform, (ds["least_regret"][1] / ds["n"]).values)
    assert not discrete.collections


def test_the_asymptotic_bound_stands_in_for_the_least_regret():
    ds = dataset(
        N, expected=[[0.5 * N**0.75]], lower_bound=(("prior", "n"), [np.where(N > 1, np.sqrt(2 * N), np.nan)])
    )

    figure = figures.gap(ds)

    assert has_line(figure.axes[0], np.sqrt(2 / N[1:]))
    assert figure.axes[0].get_ylim()[1] < 1
    assert "asymptotic lower bound" in legend(figure)


@pytest.mark.parametrize("replicates", [15, 40, 200])
def test_a_bar_is_the_interval_of_a_simulated_mean_and_never_a_worst_case(replicates):
    rng = np.random.default_rng(0)
    regret = (
        [rng.normal(1, 0.1, (replicates, 10)), rng.pareto(1.3, (replicates, 10)) / 10**4] * np.sqrt(N) / 2
    )
    ds = dataset(N, regret[:, None])
    curves = analysis.regret_curves(ds).squeeze("policy") / ds["n"]

    figure = figures.gap(ds)

    n, _, high = bars(figure.axes[0])
    assert len(n) >= 5 or replicates == 15
    np.testing.assert_allclose(high, curves["interval_high"][0].sel(n=n))
    assert not (curves["interval_high"][1] < 100 * curves["mean"][1]).all()
    n, _, high = bars(figure.axes[1])
    assert (high < 3 * curves["mean"][1].sel(n=n)).all()
    assert "simulated mean, no reliable bar" in legend(figure)


def test_curves_are_tagged_at_their_ends_and_those_that_coincide_are_joined(ds):
    figure = figures.gap(ds.sel(prior=UNIFORM))
    figure.draw_without_rendering()

    tags = {text.get_text(): text.get_window_extent() for text in figure.axes[0].texts}
    assert tags.keys() == {"1=C", "2", "10", "A", "B", "D", "E"}
    assert {"1: Fixed run, k = 1", "C: Random run, P(M > m) = α/Eξᵐ, α = 1"} <= set(legend(figure))
    assert "coincide" in figure.get_supxlabel()
    assert tags["2"].y0 < tags["A"].y0 < tags["10"].y0
    assert tags["D"].x1 < figure.axes[0].bbox.x1 < tags["2"].x0  # it stops early
    boxes = [box.padded(-1.5) for box in tags.values()]
    assert all(box.count_overlaps(boxes) == 1 for box in boxes)


@pytest.mark.parametrize(
    ("horizon", "label"), [(10**15, "10¹⁵"), (10**13, "10¹³"), (3 * 10**9, "3×10⁹"), (777, "777")]
)
def test_a_logarithmic_axis_has_a_tick_for_each_decade_and_a_label_at_the_horizon(horizon, label):
    decades = 10 ** np.arange(len(str(horizon)))
    n = np.union1d(decades, horizon)

    axes = figures.gap(dataset(n, expected=[[n**0.1]] * 3)).axes[0]
    axes.figure.draw_without_rendering()

    assert tick_labels(axes.xaxis)[-1] == label
    for axis, powers in ((axes.xaxis, decades), (axes.yaxis, 1 / decades[decades <= horizon**0.9])):
        ticks = np.append(axis.get_majorticklocs(), axis.get_minorticklocs())
        assert np.isclose(ticks, powers[:, None], atol=0).any(axis=1).all()
    boxes = [text.get_window_extent() for text in axes.get_xticklabels()]
    assert all(box.count_overlaps(boxes) == 1 for box in boxes)


@pytest.mark.parametrize("count", [12, 30])
def test_the_map_gives_each_leader_a_colour_of_its_own(count):
    figure = figures.best_policy_map(dataset([1], expected=2 - np.eye(count)[..., None]))
    figure.draw_without_rendering()

    assert len({to_hex(block.get_facecolor()) for block in figure.axes[0].patches}) == count
    assert len({text.get_text() for text in figure.axes[0].texts}) == count


def test_the_other_figures_plot_the_stores_values(ds):
    uniform = ds.sel(prior=UNIFORM)
    k2 = uniform.sel(policy="fixed_run(k=2)")
    regret, least = k2["expected_regret"].values, k2["least_regret"].values

    assert has_line(
        figures.regret_over_bound(ds).axes[0], (regret / np.sqrt(2 * ds["n"].values))[ds["n"] >= 8]
    )
    assert has_line(figures.regret_over_least(uniform).axes[0], regret / least)
    assert has_line(figures.excess_regret(uniform).axes[0], (regret - least)[1:])
    assert has_line(figures.average_reward(uniform).axes[0], 1 - regret / ds["n"].values)
    assert has_line(figures.arm_gap(uniform).axes[0], k2["arm_gap"].median("replicate").values[::2])
    assert has_line(figures.poor_share(uniform).axes[0], k2["expected_poor_share"].values)
    assert has_line(figures.limits(ds).axes[0], ds["limit"].values[0, :3])
    assert has_line(figures.best_k(uniform).axes[0], analysis.best_k(uniform)["k"].values[0])
    assert has_line(figures.sample_paths(k2).axes[0], k2["average_reward"].values[7])
    assert legend(figures.best_policy_map(uniform.isel(policy=[0, 1])))[1] == "B: Fixed run, k = 2"
    assert [label for label in legend(figures.m_distributions(ds)) if " run" in label] == [
        "Random run, M − 1 ∼ Poisson(1)",
        "Random run, P(M > m) = α/Eξᵐ, α = 1",
    ]


def test_the_numbers_behind_the_figures_of_replicates_can_be_had(ds):
    k2 = ds.sel(prior=UNIFORM, policy="fixed_run(k=2)")

    paths, medians = figures.replicates.paths_shown(k2, 3), figures.replicates.median_arm_gap(k2).squeeze()

    assert paths.iloc[-1].tolist() == [UNIFORM, "fixed_run(k=2)", 2, 10**6, k2["average_reward"][2, -1]]
    assert len(paths) == 3 * ds.sizes["n"]
    np.testing.assert_allclose(medians["median"], k2["arm_gap"].median("replicate").sel(n=medians["n"]))


def test_the_distribution_has_each_policys_quantiles_and_mean_at_the_checkpoint(ds):
    cells = ds.sel(prior=UNIFORM, policy=["fixed_run(k=2)", "growing_run"])

    (axes,) = figures.distribution(cells, 1000).axes

    for drawn, levels in zip(axes.collections, ([0.05, 0.95], [0.25, 0.75]), strict=True):
        expected = cells["regret"].sel(n=1000).quantile(levels, "replicate")
        np.testing.assert_allclose(np.array(drawn.get_segments())[..., 0].T, expected)
    np.testing.assert_allclose(axes.lines[1].get_xdata(), cells["expected_regret"].sel(n=1000))
    assert tick_labels(axes.yaxis) == ["Fixed run, k = 2", "Growing run"]


def test_the_median_arm_gap_has_bars_that_cover_and_a_row_for_the_best_arm():
    gaps = np.random.default_rng(0).random((1, 16, 40, 10))
    gaps[:, 0, :, -1] = 0

    (axes,) = figures.arm_gap(dataset(N, gaps, arm_gap=(SAMPLE, gaps))).axes

    _, low, high = bars(axes)
    # Of 160 bars that each cover 95% of the time, more than 20 miss with probability 1e-4.
    assert len(low) == 160
    assert ((low < 0.5) & (high > 0.5)).sum() >= 140
    assert np.median(high - low) < 0.4
    assert tick_labels(axes.yaxis)[0] == "0"


@pytest.mark.parametrize("name", OF_SWEEPS)
def test_every_figure_draws_on_the_callers_axes_with_the_callers_labels(ds, name):
    figure = Figure()
    mine, spare = figure.subfigures(1, 1).subplots(1, 2)
    part = ds.sel(prior=[UNIFORM]).isel(policy=[0] if name == "sample_paths" else slice(None))
    labels = {
        UNIFORM: r"$\theta \sim U$",
        "fixed_run(k=1)": "$mine$",
        "random_run(m_dist=poisson(s=1))": "$mine$",
    }

    assert getattr(figures, name)(part, ax=np.array([mine, spare]), labels=labels) is figure

    assert figure.axes == [mine, spare]
    assert (spare.has_data(), figure.legends, figure.texts) == (False, [], [])
    texts = " ".join(
        [mine.get_title(), *tick_labels(mine.yaxis), *(t.get_text() for t in mine.get_legend().texts)]
    )
    assert labels[UNIFORM] in texts
    assert "$mine$" in texts or name in ("best_k", "limits")


def on_three_priors(ds):
    return ds.isel(prior=[0, 1, 1]).assign_coords(prior=[*ds["prior"].values, "a third prior"])


def assert_usable(figure, key):
    """The legend covers no panel, and no text or legend reaches beyond the figure."""
    figure.draw_without_rendering()
    assert not any(
        key.get_window_extent().overlaps(axes.get_tightbbox(bbox_extra_artists=[])) for axes in figure.axes
    )
    assert min(min(axes.bbox.size) for axes in figure.axes) > 0.7 * figure.dpi
    assert clipped_text(figure) == []


@pytest.mark.parametrize("figsize", [(6.5, 5), (3.3, None)])
@pytest.mark.parametrize(
    "name", [name if name == "gap" else pytest.param(name, marks=pytest.mark.heavy) for name in OF_SWEEPS]
)
def test_a_figure_is_usable_as_it_comes_at_a_journals_width(ds, name, figsize):
    few_cells = ds.isel(policy=[0]) if name == "sample_paths" else ds
    figure = getattr(figures, name)(on_three_priors(few_cells), figsize=figsize)

    assert (figure.get_figwidth(), figsize[1] and figure.get_figheight()) == figsize
    assert_usable(figure, figure.legends[0])


@pytest.mark.parametrize(
    ("panels", "figsize", "layout"),
    [(3, (6.5, 3.8), None), (3, (6.5, 3.8), "tight"), (1, (6.5, 3.6), "constrained"), (1, (3.3, 5), None)],
)
def test_on_the_callers_axes_the_legend_covers_no_panel(ds, panels, figsize, layout):
    axes = Figure(figsize, layout=layout).subplots(1, panels, squeeze=False)[0]

    figure = figures.gap(on_three_priors(ds).isel(prior=slice(panels)), ax=axes)

    assert_usable(figure, axes[0].get_legend())


def test_the_quantiles_of_the_gap_are_a_line_in_a_band(ds):
    cell = ds.sel(prior=[UNIFORM], policy=["growing_run"], n=slice(1000, None))
    low, middle, high = cell["gap"].squeeze().quantile([0.1, 0.5, 0.9], "replicate").values
    found = analysis.gap_quantiles(cell, 0.5).squeeze()

    (axes,) = figures.gap_quantiles(cell, (0.9, 0.1, 0.5)).axes

    band, drawn = axes.collections
    assert has_line(axes, middle)
    assert set(band.get_paths()[0].vertices[:, 1].round(12)) == {*low.round(12), *high.round(12)}
    n, ends = np.array(drawn.get_segments())[:, 0, 0], np.array(drawn.get_segments())[..., 1]
    np.testing.assert_allclose(ends.T, found[["interval_low", "interval_high"]].sel(n=n).to_array())


def test_the_index_map_draws_on_the_callers_axes():
    table, axes = bernoulli_table(0.9, 5), Figure().subplots()

    assert figures.index_map(table, ax=axes) is axes.figure
    np.testing.assert_array_equal(axes.images[0].get_array().filled(np.nan), table["index"])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"ax": Figure().subplots()}, "2 panels, and ax has 1"),
        ({"ax": "left"}, "matplotlib Axes"),
        ({"labels": ["a"]}, "a dict"),
        ({"figsize": 6.5}, "Use inches"),
        ({"figsize": (0, 3)}, "width"),
        ({"figsize": (6.5, 1.5)}, r"too low.*Use figsize=\(6.5, None\)"),
        ({"figsize": (6.5, 3), "ax": Figure().subplots(1, 2)}, "only one of them"),
    ],
)
def test_bad_axes_and_labels_are_refused(ds, options, message):
    with pytest.raises(InputError, match=message):
        figures.gap(ds, **options)


def test_paths_are_refused_for_a_policy_tuned_to_each_checkpoint(ds):
    with pytest.raises(InputError, match="tuned_for"):
        figures.sample_paths(ds.sel(policy="two_target(m=3)"))
    titles = [axes.get_title("left") for axes in figures.sample_paths(ds.isel(prior=1, policy=[0, -1])).axes]
    assert titles == ["Fixed run, k = 1\non Uniform(0, 1)"]


@pytest.mark.parametrize("name", OF_SWEEPS)
def test_a_figure_with_nothing_to_show_says_so(name):
    with pytest.raises(NothingToDraw, match="this figure needs"):
        getattr(figures, name)(dataset(N, expected=np.full((1, 1, 10), np.nan)))


@pytest.mark.parametrize("count", [16, 50])
def test_many_policies_stay_legible_and_the_best_is_named(count):
    powers = np.roll(np.linspace(0.3, 0.9, count), 13)
    figure = figures.gap(dataset(N, expected=[N ** powers[:, None]]))
    figure.savefig(io.BytesIO(), format="png")

    lines = figure.legends[0].get_lines()
    looks = {(to_hex(line.get_color()), str(line._unscaled_dash_pattern)) for line in lines}
    assert len(looks) == len(lines) <= 16
    assert any(label.endswith(": p13") for label in legend(figure))
    assert len([line for line in figure.axes[0].lines if len(line.get_xdata()) == len(N)]) >= count
    box = figure.legends[0].get_window_extent()
    assert 0 <= box.x0 < box.x1 <= figure.bbox.x1
    assert box.y0 >= figure.axes[0].get_tightbbox().y1


def test_labels_are_drawn_as_text():
    hostile = [r"$\nosuchmacro{$", "_hidden", "x" * 5000]
    ds = dataset(N, expected=[[N / 2, N / 3, N / 4]] * 3).assign_coords(prior=hostile, policy=hostile)

    for draw in (figures.best_policy_map, figures.gap):
        assert (figure := draw(ds))._repr_png_().startswith(b"\x89PNG")
    assert "_hidden" in legend(figure)
    assert figure.get_figheight() < 6


@pytest.mark.parametrize(("k", "tags"), [([1, 2, 3, 4], "1234"), ([0.2, 0.4, 0.6, 0.8], "ABCD")])
def test_a_curve_is_tagged_with_its_k_only_if_that_is_whole(k, tags):
    ds = dataset(N, expected=[[N**power for power in (0.5, 0.6, 0.7, 0.8)]])
    ds = ds.assign_coords(policy_name=("policy", ["boundary"] * 4), policy_k=("policy", k))

    assert [text.partition(": ")[0] for text in legend(figures.gap(ds))[:4]] == list(tags)
