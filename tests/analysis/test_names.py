import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib.figure import Figure
from matplotlib.mathtext import MathTextParser

import analysis
import pipeline
from analysis.latex import latex_table
from pipeline import InputError
from pipeline.policies import AlphaRate, Boundary, FixedRun, GrowingRun, RandomRun, SuccessRun, m_dist
from pipeline.priors import Beta, Discrete, Uniform
from tests.analysis.support import dataset


def twice(failures, slope=2.0):
    return slope * failures


NAMES = {
    Uniform(2e-7, 1): "Uniform(2×10⁻⁷, 1)",
    Beta(1, 3): "Beta(1, 3)",
    Beta(1, 3, 0.8): "Beta(1, 3), c = 0.8",
    Discrete(): "Discrete, values [0.25, 0.75], weights [0.5, 0.5]",
    FixedRun(1000): "Fixed run, k = 1000",
    GrowingRun(): "Growing run",
    GrowingRun("sqrt", 3): "Growing run, g(i) = √i, scale = 3",
    RandomRun(m_dist.Mass(2)): "Random run, P(M = m) ∝ αᵐ/Eξᵐ⁻¹, α = 2",
    RandomRun(m_dist.Poisson(), assumed=Beta(1, 2)): "Random run, M − 1 ∼ Poisson(1), assuming Beta(1, 2)",
    AlphaRate(0.3): "α-rate, α = 0.3",
    SuccessRun(recall=True, tuned_for=10**6): "Success run, with recall, tuned for n = 10⁶",
    Boundary(twice, slope=3): "Boundary (twice), slope = 3",
}


@pytest.fixture(scope="module")
def ds(tmp_path_factory):
    models, store = list(NAMES), tmp_path_factory.mktemp("names") / "s.zarr"
    options = {"store": store, "cluster": "inline", "progress": False, "optimum": False}
    return pipeline.sweep(models[:4], models[4:], horizon=1, replicates=0, **options)


def test_names_come_from_the_coordinates_and_not_from_the_labels(ds):
    numbered = ds.assign_coords(policy=[f"p{j}" for j in range(ds.sizes["policy"])])

    assert analysis.readable_labels(ds) == {model.label: name for model, name in NAMES.items()}
    assert set(analysis.readable_labels(numbered).values()) == set(NAMES.values())
    one = analysis.compare(ds)["mean"].sel(prior=Beta(1, 3).label, policy=FixedRun(1000).label)
    assert [*analysis.readable_labels(one).values()] == ["Beta(1, 3)", "Fixed run, k = 1000"]


def test_matplotlib_can_typeset_every_name(ds):
    names = analysis.readable_labels(ds, "matplotlib")

    assert names[Uniform(2e-7, 1).label] == r"Uniform$(2\times 10^{-7}, 1)$"
    for name in names.values():
        assert name.isascii()
        assert MathTextParser("path").parse(name).glyphs


def test_a_latex_table_names_its_priors_and_policies(ds):
    table = latex_table(analysis.compare(ds)["mean"].T, labels={"growing_run": r"Theorem~1"})

    assert r"$\alpha$-rate, $\alpha = 0.3$ & $0.600$ & $0.750$ & $0.250$ & $0.500$ \\" in table
    assert "\nTheorem~1 & " in table
    assert table.isascii()
    assert "_" not in table


def test_a_latex_table_needs_no_editing():
    n = [1000, 10**12]
    found = analysis.compare(dataset(n, expected=[[[12.345, 1.6e4], [np.nan, 3.21e7]]]), n)
    error = found["standard_error"].copy(data=[[[0.021, 0], [0, 0]]])

    assert latex_table(found["mean"], error=error).splitlines() == [
        r"\begin{tabular}{lrr}",
        r"\toprule",
        r" & $n = 1{,}000$ & $n = 10^{12}$ \\",
        r"\midrule",
        r"p0 & $12.345 \pm 0.021$ & $16{,}000$ \\",
        r"p1 & -- & $3.21\times 10^{7}$ \\",
        r"\bottomrule",
        r"\end{tabular}",
    ]
    assert r"p1 & exact \\" in latex_table(found["source"].isel(n=1))
    with pytest.raises(InputError, match="this has 3"):
        latex_table(found["mean"].isel(prior=[0, 0]))


def named(*texts):
    """Return a sweep whose policies are a user's, with these values of a setting."""
    ds = dataset([1], expected=np.ones((1, len(texts), 1)))
    return ds.assign_coords(
        policy_name=("policy", ["my_rule"] * len(texts)), policy_mode=("policy", list(texts))
    )


@settings(derandomize=True, deadline=None, max_examples=15)
@given(st.text("$\\{}^_a", min_size=1, max_size=6))
def test_a_users_text_stays_text(text):
    ds = named(text).assign_coords(policy_k=("policy", [2.0]))

    assert analysis.readable_labels(ds)["p0"] == f"My rule, k = 2, mode {text}"
    typeset = MathTextParser("path").parse(analysis.readable_labels(ds, "matplotlib")["p0"])
    assert "".join(chr(glyph[2]) for glyph in typeset.glyphs).endswith(f"mode {text}")
    Figure().text(0, 0, analysis.readable_labels(ds, "matplotlib")["p0"]).get_window_extent()


def test_latex_escapes_a_users_text():
    assert analysis.readable_labels(named(r"\input{a_b} & 5%"), "latex")["p0"] == (
        r"My rule, mode \textbackslash{}input\{a\_b\} \& 5\%"
    )


def test_policies_that_would_share_a_name_keep_their_labels():
    assert [*analysis.readable_labels(named("x", "x", "y")).values()] == [
        "prior0",
        "p0",
        "p1",
        "My rule, mode y",
    ]


def test_bad_arguments_are_refused():
    with pytest.raises(InputError, match="text, matplotlib or latex"):
        analysis.readable_labels(named("x"), "tex")
    with pytest.raises(InputError, match="no prior or policy"):
        analysis.readable_labels("fixed_run(k=1)")
