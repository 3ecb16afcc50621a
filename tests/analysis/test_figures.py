import io

import numpy as np
import pytest
from matplotlib.colors import to_hex

import analysis
from analysis import figures
from analysis.figures.layout import NothingToDraw
from analysis.report.files import FIGURES
from pipeline import InputError
from tests.analysis.support import dataset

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


def test_the_gap_figure_has_the_exact_curve_its_band_the_limit_and_the_bound(ds):
    cell = ds.sel(policy="fixed_run(k=1)")

    discrete, uniform = figures.gap(cell).axes

    assert has_line(discrete, (cell["expected_regret"][0] / ds["n"]).values)
    assert has_line(discrete, np.array([0.75 - 0.625]))
    assert len(discrete.collections) == 1
    assert has_line(uniform, np.sqrt(2 / ds["n"].values))


def test_the_other_figures_plot_the_stores_values(ds):
    uniform = ds.sel(prior="uniform(low=0, high=1)")
    k2 = uniform.sel(policy="fixed_run(k=2)")

    assert has_line(
        figures.regret_over_bound(ds).axes[0], (k2["expected_regret"] / np.sqrt(2 * ds["n"])).values
    )
    assert has_line(figures.poor_share(uniform).axes[0], k2["expected_poor_share"].values)
    assert has_line(figures.limits(ds).axes[0], ds["limit"].values[0, :3])
    assert has_line(figures.best_k(uniform).axes[0], analysis.best_k(uniform)["k"].values[0])
    assert has_line(figures.sample_paths(k2).axes[0], k2["average_reward"].values[7])
    assert legend(figures.best_policy_map(uniform.isel(policy=[0, 1])))[-1] == "B: fixed_run(k=2)"
    assert [label for label in legend(figures.m_distributions(ds)) if "_run" in label] == [
        "random_run(m_dist=poisson(s=1))",
        "random_run(m_dist=tail(alpha=1))",
    ]


def test_paths_are_refused_for_a_policy_tuned_to_each_checkpoint(ds):
    with pytest.raises(InputError, match="tuned_for"):
        figures.sample_paths(ds.sel(policy="two_target(m=3)"))
    titles = [axes.get_title("left") for axes in figures.sample_paths(ds.isel(prior=1, policy=[0, -1])).axes]
    assert titles == ["fixed_run(k=1)\non uniform(low=0, high=1)"]


@pytest.mark.parametrize("name", FIGURES)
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
    assert "p13" in legend(figure)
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
