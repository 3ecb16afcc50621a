import base64
import io
import json
import re
import shutil
import subprocess
import sys
import tarfile
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import analysis
import pipeline
from analysis.cli.report import main
from analysis.opening import UnfinishedSweepWarning
from analysis.report import downloads, page, pictures
from analysis.report.findings import findings
from analysis.report.study import study
from pipeline import cli
from pipeline.policies import CBT, AlphaRate, FixedRun, Gittins, GrowingRun, RandomRun, SuccessRun
from pipeline.priors import Discrete, Empirical, Uniform
from pipeline.simulation import driver
from pipeline.sweeps import SweepFailed
from tests.analysis.report_support import HOSTILE, hostile_sweep, words_of
from tests.analysis.support import dataset


def small_sweep(path, priors=None, policies=None, **options):
    options = {"horizon": 1000, "replicates": 20, "cluster": "inline", "progress": False} | options
    options.setdefault("optimum", False)
    return pipeline.sweep(priors or Uniform(), policies or FixedRun(2), store=path, **options)


def text_of(ds):
    found = study(ds)
    return words_of(page.render(found, findings(found), None, [], {}))


@pytest.fixture(scope="module")
def report(store, tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    assert main([str(store), "--out", str(folder), "--format", "svg"]) == 0
    return folder


@pytest.fixture
def few_figures(monkeypatch):
    monkeypatch.setattr(pictures, "FIGURES", {"gap": pictures.FIGURES["gap"]})


def test_open_sweep_is_lazy_sorted_and_adds_regret(store):
    ds = analysis.open_sweep(store)

    assert ds["policy_k"].values[:3].tolist() == [1, 2, 10]
    assert all(ds[name].chunks and ds[name].dims == ds["successes"].dims for name in ("regret", "gap"))
    cell = ds.sel(prior=Discrete().label, policy="fixed_run(k=2)", n=1000)
    successes = pipeline.simulate(Discrete(), FixedRun(2), 10**6, 40)["successes"].sel(n=1000)
    np.testing.assert_array_equal(cell["regret"], 750 - successes)
    np.testing.assert_allclose(cell["gap"] + cell["average_reward"], 0.75)
    assert analysis.compare(ds)["policy_k"].values[:3].tolist() == [1, 2, 10]


def test_the_report_states_its_findings_and_what_is_missing(report):
    text = words_of((report / "report.html").read_text(encoding="utf-8"))

    for sentence in (
        "Which of 8 policies does best on Discrete,",
        "Left out, as the rule has no meaning there: Two-target, m = 3 on Discrete,",
        "Stopped early, and left out of later rankings: Thompson at 100 pulls",
        "Thompson and Two-target, m = 3 are told the horizon",
        "Two-target, m = 3 is best, with a regret of",
        "The simulation agrees with the exact curves in all 13 checked cells",
        "Ranking at 100 pulls",
        "Fixed run, k = 1 and Random run, P(M > m) = α/Eξᵐ, α = 1 have the same curve on this prior",
    ):
        assert sentence in text
    assert not {"nan", "None", "<code>"} & set(text.replace(",", " ").split())


def test_the_report_defines_its_policies_and_says_how_it_was_made(store, report):
    text, ds = words_of((report / "report.html").read_text(encoding="utf-8")), analysis.open_sweep(store)
    (made,) = json.loads(ds.attrs["commands"])

    for stored in (
        *ds["rule_description"].values,
        *ds["rule_source"].values,
        made["command"],
        made["versions"],
    ):
        assert stored in text
    for sentence in (
        "Fixed run, k = 1, 2 and 10 Leaves an arm after k failures in a row. It has no memory",
        "never goes back to an arm. It is told a prior and the horizon. Source: Bonald",
        "Implemented after its authors' published code.",
        "ξ = c/(c − θ)",
        "Theorem 1: optimal for every prior. the paper",
        "this project (unrefereed)",
    ):
        assert sentence in text


def saved_from(html):
    """Return the CSV files that a page holds, by name."""
    found = {}
    for name, encoded in re.findall(r'<a download="([^"]+)" href="data:[^,]+,([^"]*)"', html):
        content, file = base64.b64decode(encoded), name.removesuffix(".zip")
        found[file] = content if file == name else zipfile.ZipFile(io.BytesIO(content)).read(file)
    return found


def test_figures_and_tables_are_files_and_the_page_holds_the_numbers_of_each(report):
    html = (report / "report.html").read_text(encoding="utf-8")
    ranking = pd.read_csv(report / "tables/ranking.csv").set_index(["prior", "policy", "n"])
    cell = ranking.loc[(Uniform().label, "fixed_run(k=2)", 10**6)]
    least = pipeline.least_regret(Uniform(), 10**6)

    assert len(html.encode()) < 10**7
    assert {file.stem for file in (report / "figures").iterdir()} == set(pictures.FIGURES)
    assert cell[["mean", "over_least_regret", "excess_regret"]].tolist() == pytest.approx(
        [5647.2158, 5647.2158 / least, 5647.2158 - least]
    )
    assert saved_from(html) == {file.name: file.read_bytes() for file in (report / "tables").iterdir()}
    assert {f"{name}.csv" for name in downloads.TABLES} == saved_from(html).keys()
    with_numbers = re.findall(r'(?:</table>\s*<p|<figcaption>).*?href="#data-(\w+)"', html, re.DOTALL)
    assert len(with_numbers) == html.count("</table>\n") + html.count("<figcaption>") > 20


def test_the_curves_rank_as_the_ranking_does(report):
    curves, ranking = (pd.read_csv(report / f"tables/{name}.csv") for name in ("curves", "ranking"))

    both = ranking.merge(curves, on=["prior", "policy", "n"], suffixes=("", "_of_curve"))

    assert not both["exact"].all()
    np.testing.assert_array_equal(
        both[["rank", "worst_rank"]], both[["rank_of_curve", "worst_rank_of_curve"]]
    )
    np.testing.assert_allclose(both[["interval_low", "interval_high"]], both[["joint_low", "joint_high"]])


def test_a_large_sweeps_page_stays_small_and_says_what_it_leaves_out(tmp_path, monkeypatch):
    monkeypatch.setattr(
        pictures, "FIGURES", {name: pictures.FIGURES[name] for name in ("gap", "average_reward")}
    )
    n = 10 ** np.arange(4)
    ds = dataset(n, expected=np.random.default_rng(0).uniform(0.1, 0.9, (40, 3, 4)) * n)
    monkeypatch.setattr(downloads, "_MOST_PLAIN", 0)
    monkeypatch.setattr(downloads, "_MOST_ZIPPED", 15_000)
    monkeypatch.setattr(page, "_MOST_BYTES", 0)

    html = analysis.write_report(ds, tmp_path, formats=["svg"]).read_text(encoding="utf-8")

    assert pd.read_csv(io.BytesIO(saved_from(html)["curves.csv"]))["prior"].nunique() == 12
    assert pd.read_csv(tmp_path / "tables/curves.csv")["prior"].nunique() == 40
    for sentence in (
        "12 of the 40 priors",
        "It has the priors of this page",
        "under figures/: average_reward.",
    ):
        assert sentence in words_of(html)


def test_a_store_of_the_released_format_gets_a_report(tmp_path, few_figures):
    with tarfile.open(Path(__file__).parents[1] / "sweeps/stores/format-1.tar.xz") as archive:
        archive.extractall(tmp_path / "s.zarr", filter="data")

    assert main([str(tmp_path / "s.zarr")]) == 0

    text = words_of((tmp_path / "s-report/report.html").read_text(encoding="utf-8"))
    assert "Fixed run, k = 2 has a regret of 68.3." in text or "k = 2, with a regret of 68.3." in text
    assert "The least possible regret was not computed" in text
    assert "The store has no record of its commands" in text


@pytest.mark.parametrize(
    ("options", "sentence"),
    [
        ({"replicates": 0}, "Nothing was simulated."),
        ({"replicates": 1}, "With 1 replicate, simulated means have no intervals"),
        ({"replicates": 1, "exact": False}, "are tied for first place"),
        ({"exact": False}, "No cell has both replicates and an exact curve."),
        ({"horizon": 1}, "are tied for first place"),
        ({"checkpoints": "all"}, "Fixed run, k = 2 is best"),
        ({"priors": [Discrete([0.5], [1])], "optimum": True}, "The gap is 0 in 2 cells"),
    ],
)
def test_thin_and_degenerate_sweeps_get_a_report(tmp_path, options, sentence, few_figures):
    ds = small_sweep(tmp_path / "s.zarr", policies=[FixedRun(1), FixedRun(2)], **options)

    written = analysis.write_report(ds, tmp_path / "out", formats=[])

    assert sentence in words_of(written.read_text(encoding="utf-8"))


def test_an_unfinished_store_says_so_and_its_finished_cells_count(tmp_path, monkeypatch):
    sampler = driver._sampler

    def fail_to_grow(prior, policy, *others):
        if policy == GrowingRun():
            raise RuntimeError("out of luck")
        return sampler(prior, policy, *others)

    monkeypatch.setattr(driver, "_sampler", fail_to_grow)
    with pytest.raises(SweepFailed):
        small_sweep(tmp_path / "s.zarr", policies=[FixedRun(2), GrowingRun()], exact=False)
    small_sweep(tmp_path / "s.zarr", [Discrete()], exact=False)

    with pytest.warns(UnfinishedSweepWarning, match="1 failed among 3 cells"):
        ds = analysis.open_sweep(tmp_path / "s.zarr")

    text = text_of(ds)
    assert "This sweep is unfinished" in text
    assert "out of luck" in text
    assert "No sweep into this store asked for 1 of the 4 cells" in text
    assert analysis.compare(ds)["note"].values[:, 1].tolist() == ["failed", "not_requested"]


@pytest.mark.parametrize(
    ("policy", "sentence", "is_random"),
    [
        (Gittins(0.9), "is not optimal in the limit: its gap tends to a random value", True),
        (AlphaRate(0.1), "is not optimal in the limit: its gap tends to 0.", False),
    ],
)
def test_a_limit_is_called_random_only_if_it_is(tmp_path, policy, sentence, is_random):
    text = text_of(small_sweep(tmp_path / "s.zarr", Uniform(0, 0.6), policy))

    assert sentence in text
    assert ("not optimal a random value" in text) == is_random


def test_a_tuned_policys_verdict_is_said_to_be_about_its_tuned_runs(tmp_path):
    text = text_of(small_sweep(tmp_path / "s.zarr", policies=[CBT(), SuccessRun()], replicates=0))

    assert "Tuned afresh to each horizon, it is optimal in the limit" in text
    assert "Success run was reconstructed without the source at hand" in text


@pytest.mark.parametrize(
    ("limit", "gap"), [(0.75, "0.25"), (1 - 1e-9, "10⁻⁹"), (1, "a value above 0 but below 10⁻¹³")]
)
def test_a_limit_that_rounds_to_c_never_looks_optimal(limit, gap):
    facts = {"verdict": "not optimal", "limit": limit, "limit_kind": "constant"}
    ds = dataset(
        [1, 10], expected=[[[0.5, 4]]], **{name: (("prior", "policy"), [[v]]) for name, v in facts.items()}
    )

    assert f"It is not optimal in the limit: its gap tends to {gap}." in text_of(ds)


def test_ties_are_named_prior_by_prior():
    ds = dataset([1, 100], expected=[[[1, 10], [0.5, 10], [1, 90]], [[1, 90], [1, 10], [1, 10]]])

    answers = {prior: words_of(lines[0]) for prior, lines in findings(study(ds)).answers.items()}

    assert answers == {
        "prior0": "At 100 pulls, p0 and p1 are tied for first place. The lowest mean regret is 10.",
        "prior1": "At 100 pulls, p1 and p2, whose curves coincide, are best, with a regret of 10.",
    }


def test_a_lead_starts_at_its_crossover():
    n = 10 ** np.arange(5)

    text = text_of(dataset(n, expected=[[0.1 * n, 0.1 * np.sqrt(34 * n)]]))

    assert "It has led since about 34 pulls" in text
    assert "p1 p0 34 10 and 100" in text


def test_a_lead_that_starts_within_noise_is_dated_from_when_it_is_clear():
    n = 10 ** np.arange(1, 6)
    noisy = np.array([1, 10.1, 101, 2000, 20_000]) * (1 + 0.2 * np.resize([-1, 1], (40, 1)))
    exact = [[n / 10, np.full(5, np.nan)]]

    text = text_of(dataset(n, [[noisy, noisy]], exact))

    assert "It has been clear of every tie since about 10,000 pulls" in text


def test_only_a_rule_that_reads_a_prior_is_said_to_be_told_it_and_the_best_is_still_named(tmp_path):
    policies = [FixedRun(1), RandomRun(), RandomRun(assumed=Uniform(0, 0.5))]
    ds = small_sweep(tmp_path / "s.zarr", [Uniform(), Discrete()], policies, replicates=0)

    found = findings(study(ds))

    assert "best on" in found.summary[0]
    for lines in found.answers.values():
        told, assuming, best = map(words_of, lines)
        assert told.startswith("Told the true prior, Random run")
        assert "as with the true prior" in assuming
        assert "best" in best


def test_a_policy_added_on_one_prior_gets_no_verdict_on_the_others(tmp_path):
    small_sweep(tmp_path / "s.zarr", Discrete(), FixedRun(1))

    text = text_of(small_sweep(tmp_path / "s.zarr", Uniform(), FixedRun(2)))

    assert "Fixed run, k = 2 is optimal in the limit on Uniform(0, 1)." in text
    assert "Fixed run, k = 1 is not optimal in the limit on Discrete," in text
    assert "in the limit on both priors" not in text


def test_a_policy_that_stops_early_is_ranked_where_it_stops():
    n, stops = [10, 100, 1000], {"policy_last_pull": ("policy", [1000, 100])}

    ranking = study(dataset(n, expected=[[[5, 50, 500], [5, 20, np.nan]]], **stops)).ranking

    assert ranking.loc[ranking["rank"] == 1, ["n", "policy"]].values.tolist() == [[1000, "p0"], [100, "p1"]]


def test_cells_that_an_extension_left_with_fewer_replicates_are_counted(tmp_path):
    first = small_sweep(tmp_path / "s.zarr")
    assert "fewer replicates" not in text_of(first)

    extended = small_sweep(tmp_path / "s.zarr", policies=FixedRun(3), replicates=50)

    assert "In 1 of the 2 finished cells, fewer replicates were asked for: as few as 20" in text_of(extended)


def test_a_sweep_with_nothing_done_yet_gets_a_report(tmp_path):
    ds = dataset([1, 10], np.full((1, 2, 5, 2), np.nan), status=(("prior", "policy"), [["pending"] * 2]))

    html = analysis.write_report(ds, tmp_path).read_text(encoding="utf-8")

    assert all(
        text in html for text in ("2 pending among 2 cells", "No policy has a result", "nothing to draw")
    )


def test_a_disagreement_with_theory_leads_the_findings(store):
    ds = analysis.open_sweep(store)

    found = findings(study(ds.assign(expected_regret=ds["expected_regret"] / 10)))

    assert "Simulation and theory disagree" in found.warnings[0]


def test_a_fitted_priors_summary_comes_from_the_store(tmp_path):
    counts = tmp_path / "arms.csv"
    counts.write_text("successes,trials\n" + "".join(f"{s},50\n" for s in range(5, 30)))
    prior = Empirical(str(counts))
    ds = small_sweep(tmp_path / "s.zarr", [prior], replicates=0)
    counts.unlink()

    assert prior.provenance()["summary"] in text_of(ds)


def test_users_text_stays_text(tmp_path):
    html = analysis.write_report(hostile_sweep(), tmp_path, "<script>", []).read_text(encoding="utf-8")
    markup, scripts = html.split('<script type="application/json"')

    assert "<script" not in markup
    assert "<img src=x" not in html
    assert scripts.count("</script") == 4
    assert all(label in words_of(html) for label in HOSTILE)
    for table in (tmp_path / "tables").iterdir():
        cells = pd.read_csv(table).select_dtypes(exclude=["number", "bool"]).stack().dropna()
        assert not [text for text in cells if text[0] in "=@+-"]
    assert set(pd.read_csv(tmp_path / "tables/ranking.csv")["policy"]) == {f"'{label}" for label in HOSTILE}


def test_the_command_takes_the_latest_store_or_several(tmp_path, monkeypatch, capsys, few_figures):
    monkeypatch.chdir(tmp_path)
    assert cli.main(["horizon=100", "replicates=0", "cluster=inline", "store=a b.zarr"]) == 0
    shutil.copytree("a b.zarr", "c.zarr")

    assert main([]) == main(["a b.zarr", "c.zarr/", "--out", "both", "--format", "svg"]) == 0

    pages = {page.parent.as_posix() for page in Path().rglob("report.html")}
    assert pages == {"a b-report", "both/a b-report", "both/c-report"}
    assert (tmp_path / "a b-report/figures/gap.png").exists()
    assert (
        "How well does Fixed run, k = 1 do on Uniform(0, 1)?\n- Fixed run, k = 1 is optimal"
        in capsys.readouterr().out
    )


def test_the_command_takes_stores_and_their_options_from_a_sweeps_arguments(
    tmp_path, monkeypatch, capsys, few_figures
):
    monkeypatch.chdir(tmp_path)
    given, real = [], analysis.opening.open_sweep
    monkeypatch.setattr(analysis.opening, "open_sweep", lambda *a: given.append(a) or real(*a))
    url = f"memory://{tmp_path.name}/s.zarr"
    sweep = ["-m", "horizon=10", "replicates=0", "cluster=inline", "+storage_options.secret=hunter2"]
    assert cli.main([*sweep, f"store={url}"]) == 0

    assert main(["--format", "svg", "--sweep", *sweep, f"store={url}"]) == 0
    assert main([url, "--format", "svg", "--sweep", sweep[-1]]) == 0

    assert given == [(url, {"secret": "hunter2"})] * 2
    assert Path("results/s-report/report.html").exists()
    written = b"".join(file.read_bytes() for file in Path().rglob("*.*") if file.is_file())
    assert b"hunter2" not in written + "".join(capsys.readouterr()).encode()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "No sweep has been run"),
        (["--sweep", "horizon=10", "--out", "out"], "before --sweep"),
        (["nowhere.zarr"], "no sweep's store"),
        (["other.zarr"], "not a sweep's"),
        (["s.zarr", "--out", "file"], "Cannot write the report"),
        (["s.zarr", "elsewhere/s.zarr", "--out", "out"], "would both report"),
        (["damaged.zarr"], "damaged"),
    ],
)
def test_bad_input_gets_a_short_error(tmp_path, monkeypatch, capsys, arguments, message, few_figures):
    monkeypatch.chdir(tmp_path)
    small_sweep("s.zarr", horizon=1)
    shutil.copytree("s.zarr", "damaged.zarr")
    next(Path("damaged.zarr/pseudo_regret").glob("c*")).write_bytes(b"rubbish")
    xr.Dataset().to_zarr("other.zarr", consolidated=False)
    Path("file").touch()

    assert main(arguments) == 2
    assert message in capsys.readouterr().err
    assert not list(Path().rglob("report.html"))


def test_importing_analysis_and_asking_for_help_load_nothing_heavy():
    check = "import sys, analysis.cli.report; assert not {'numpy', 'xarray', 'matplotlib'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", check], check=True)
