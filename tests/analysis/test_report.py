import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from markupsafe import Markup

import analysis
import pipeline
from analysis.cli.report import main
from analysis.opening import UnfinishedSweepWarning
from analysis.report import findings, page
from analysis.report.files import FIGURES
from analysis.report.study import study
from pipeline import cli
from pipeline.policies import CBT, AlphaRate, FixedRun, Gittins, GrowingRun, SuccessRun
from pipeline.priors import Discrete, Empirical, Uniform
from pipeline.simulation import driver
from pipeline.sweeps import SweepFailed
from tests.analysis.support import dataset

HOSTILE = [
    '=HYPERLINK("x")<script>window.hacked=1</script>',
    "@$\\bad{$ <img src=x onerror='window.hacked=1'>",
]


def small_sweep(path, priors=None, policies=None, **options):
    options = {"horizon": 1000, "replicates": 20, "cluster": "inline", "progress": False} | options
    return pipeline.sweep(priors or Uniform(), policies or FixedRun(2), store=path, **options)


def text_of(ds):
    return Markup(page.render(study(ds), "title", [])).striptags()


def hostile_sweep():
    n = 10 ** np.arange(7)
    return dataset(n, expected=[[n**0.5, n**0.7]] * 2).assign_coords(prior=HOSTILE, policy=HOSTILE)


@pytest.fixture(scope="module")
def report(store, tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    assert main([str(store), "--out", str(folder), "--format", "svg"]) == 0
    return folder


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
    text = Markup((report / "report.html").read_text(encoding="utf-8")).striptags()

    for sentence in (
        "two_target(m=3) has no meaning on discrete(",
        "Stopped early, and left out of later rankings: thompson at 100 pulls",
        "thompson and two_target(m=3) are told the horizon",
        "two_target(m=3) is best, with a gap of",
        "and random_run(m_dist=tail(alpha=1)) are optimal on every prior here",
        "The simulation agrees with the exact curves in all 12 checked cells",
        "Ranking at 100 pulls",
    ):
        assert sentence in text
    assert not {"nan", "None", "<code>"} & set(text.replace(",", " ").split())


def test_figures_and_tables_are_files_too(report):
    assert {file.stem for file in (report / "figures").iterdir()} == set(FIGURES)
    ranking = pd.read_csv(report / "tables/ranking.csv").set_index(["prior", "policy", "n"])
    assert ranking.loc[(Uniform().label, "fixed_run(k=2)", 10**6), "mean"] == pytest.approx(5647.2158)
    assert len(list((report / "tables").iterdir())) == 8


@pytest.mark.parametrize(
    ("options", "sentence"),
    [
        ({"replicates": 0}, "Nothing was simulated."),
        ({"replicates": 1}, "With 1 replicate, simulated means have no intervals"),
        ({"replicates": 1, "exact": False}, "are tied for first place"),
        ({"exact": False}, "No cell has both replicates and an exact curve."),
        ({"horizon": 1}, "are tied for first place"),
        ({"checkpoints": "all"}, "fixed_run(k=2) is best"),
        ({"priors": [Discrete([0.5], [1])]}, "The gap is 0 in 2 cells"),
    ],
)
def test_thin_and_degenerate_sweeps_get_a_report(tmp_path, options, sentence):
    ds = small_sweep(tmp_path / "s.zarr", policies=[FixedRun(1), FixedRun(2)], **options)

    written = analysis.write_report(ds, tmp_path / "out", formats=[])

    assert sentence in Markup(written.read_text(encoding="utf-8")).striptags()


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
    assert analysis.compare(ds)["note"].values[:, 1].tolist() == ["not_requested", "failed"]


@pytest.mark.parametrize(
    ("policy", "sentence", "is_random"),
    [
        (Gittins(0.9), "is not optimal in the limit: its gap tends to a random value", True),
        (AlphaRate(0.1), "is not optimal in the limit: its gap tends to a value above 0", False),
        (SuccessRun(), "is tuned to this horizon. Left to go on, its gap would tend to a random", True),
    ],
)
def test_a_limit_is_called_random_only_if_it_is(tmp_path, policy, sentence, is_random):
    text = text_of(small_sweep(tmp_path / "s.zarr", Uniform(0, 0.6), policy))

    assert sentence in text
    assert ("not optimal random" in text) == is_random


def test_the_price_of_memorylessness_is_stated_and_a_tuned_winner_is_not_belittled(tmp_path):
    policies = [FixedRun(2), CBT(), SuccessRun()]
    ds = small_sweep(tmp_path / "s.zarr", policies=policies, horizon=10**8, replicates=1000, checkpoints=1)

    text = text_of(ds)

    assert "The best of the paper's memoryless policies, fixed_run(k=2), has 4." in text
    assert "cbt and success_run(recall=false) are tuned to each horizon" in text


def test_a_policy_added_on_one_prior_gets_no_verdict_on_the_others(tmp_path):
    small_sweep(tmp_path / "s.zarr", Discrete(), FixedRun(1))

    text = text_of(small_sweep(tmp_path / "s.zarr", Uniform(), FixedRun(2)))

    assert "fixed_run(k=2) is optimal where run" in text
    assert "fixed_run(k=1) is not optimal where run" in text
    assert "every prior here" not in text


def test_a_policy_that_stops_early_can_still_be_found_best(tmp_path):
    policies = [FixedRun(1), CBT(max_horizon=10**4)]

    text = text_of(small_sweep(tmp_path / "s.zarr", policies=policies, horizon=10**6, replicates=200))

    assert "At 10⁶ pulls, fixed_run(k=1) has a gap" in text
    assert "At 10,000 pulls, cbt has the least regret" in text


def test_cells_that_an_extension_left_with_fewer_replicates_are_counted(tmp_path):
    first = small_sweep(tmp_path / "s.zarr")
    assert "fewer replicates" not in text_of(first)

    extended = small_sweep(tmp_path / "s.zarr", policies=FixedRun(3), replicates=50)

    assert "In 1 of the 2 finished cells, fewer replicates were asked for: as few as 20" in text_of(extended)


def test_a_sweep_with_nothing_done_yet_gets_a_report(tmp_path):
    ds = dataset([1, 10], np.full((1, 2, 5, 2), np.nan), status=(("prior", "policy"), [["pending"] * 2]))

    html = analysis.write_report(ds, tmp_path).read_text(encoding="utf-8")

    assert all(
        text in html for text in ("2 pending among 2 cells", "No cell has a result", "nothing to draw")
    )


def test_a_disagreement_with_theory_leads_the_findings(store):
    ds = analysis.open_sweep(store)

    cautions = findings.cautions(study(ds.assign(expected_regret=ds["expected_regret"] / 10)))

    assert "Simulation and theory disagree" in next(cautions)


def test_a_fitted_priors_summary_comes_from_the_store(tmp_path):
    counts = tmp_path / "arms.csv"
    counts.write_text("successes,trials\n" + "".join(f"{s},50\n" for s in range(5, 30)))
    prior = Empirical(str(counts))
    ds = small_sweep(tmp_path / "s.zarr", [prior], replicates=0)
    counts.unlink()

    assert prior.provenance()["summary"] in text_of(ds)


def test_users_text_stays_text(tmp_path):
    html = analysis.write_report(hostile_sweep(), tmp_path, "<script>", []).read_text(encoding="utf-8")

    assert "<script" not in html
    assert "<img src=x" not in html
    assert HOSTILE[0] in Markup(html).striptags()
    assert set(pd.read_csv(tmp_path / "tables/ranking.csv")["policy"]) == {f"'{label}" for label in HOSTILE}


def test_a_report_replaces_only_an_earlier_report(tmp_path):
    ds, mine = hostile_sweep(), tmp_path / "mine/figures/gap.png"
    analysis.write_report(ds, tmp_path, formats=["pdf"])
    first = (tmp_path / "report.html").read_bytes()
    analysis.write_report(ds, tmp_path, formats=["svg"])
    mine.parent.mkdir(parents=True)
    mine.write_text("my own")

    assert {file.suffix for file in (tmp_path / "figures").iterdir()} == {".svg"}
    assert (tmp_path / "report.html").read_bytes() == first
    with pytest.raises(pipeline.InputError, match="would be lost"):
        analysis.write_report(ds, tmp_path / "mine", formats=[])
    assert mine.read_text() == "my own"


def test_the_command_takes_the_latest_store_or_several(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert cli.main(["horizon=100", "replicates=0", "cluster=inline", "store=a b.zarr"]) == 0
    shutil.copytree("a b.zarr", "c.zarr")

    assert main([]) == main(["a b.zarr", "c.zarr/", "--out", "both", "--format", "svg"]) == 0

    pages = {page.parent.as_posix() for page in Path().rglob("report.html")}
    assert pages == {"a b-report", "both/a b-report", "both/c-report"}
    assert (tmp_path / "a b-report/figures/gap.png").exists()
    assert "Which are optimal in the limit? fixed_run(k=1) is optimal" in capsys.readouterr().out


def test_the_command_takes_stores_and_their_options_from_a_sweeps_arguments(tmp_path, monkeypatch, capsys):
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
def test_bad_input_gets_a_short_error(tmp_path, monkeypatch, capsys, arguments, message):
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


@pytest.mark.parametrize("name", ["growing_rate", "limit_by_k", "m_distributions", "best_k", "open_question"])
def test_each_ready_experiment_runs_and_is_answered(tmp_path, name):
    shorter = ["horizon=1e4", "checkpoints=1", "replicates=0", "cluster=inline"]
    assert cli.main([f"experiment={name}", *shorter, f"store={tmp_path}/s.zarr"]) == 0

    found = study(analysis.open_sweep(tmp_path / "s.zarr"))

    assert found.ranking["mean"].notna().all()
    if name == "m_distributions":
        optimal = (found.sweep["verdict"] == "optimal").sum("policy")
        assert sorted(optimal.values) == [2, 3, 4, 5]
    if name == "open_question":
        assert "Does heavy_run leave the poor arms?" in dict(findings.overall(found))


@pytest.mark.services
def test_the_page_works_in_a_browser_with_nothing_but_itself(report, tmp_path):
    from playwright.sync_api import sync_playwright

    alone = Path(shutil.copy(report / "report.html", tmp_path))
    hostile = analysis.write_report(hostile_sweep(), tmp_path / "hostile", formats=[])
    quiet = ["gpu", "quic", "background-networking", "component-update", "sync"]
    chromium = os.environ.get("CHROMIUM") or shutil.which("chromium") or shutil.which("chromium-browser")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=[f"--disable-{q}" for q in quiet])
        tab, requests, messages = browser.new_page(viewport={"width": 1200, "height": 900}), [], []
        tab.on("request", lambda request: requests.append(request.url))
        tab.on("console", lambda message: messages.append(message.text))
        tab.goto(alone.as_uri())

        assert [url for url in requests if not url.startswith("data:")] == [alone.as_uri()]
        assert tab.get_by_text("Which policy is best?").bounding_box()["y"] < 900
        assert tab.evaluate("[...document.images].map(image => image.naturalWidth > 500)") == [True] * 9
        assert tab.evaluate("[...document.links].every(link => document.querySelector(link.hash))")
        verdict = tab.get_by_text("Theorem 1").first
        assert not verdict.is_visible()
        tab.get_by_text("Verdicts and rates").first.click()
        assert verdict.is_visible()
        for width in (1200, 390):
            tab.set_viewport_size({"width": width, "height": 900})
            assert tab.evaluate("document.documentElement.scrollWidth") <= width

        tab.goto(hostile.as_uri())
        assert HOSTILE[0] in tab.inner_text("#findings")
        assert tab.evaluate("window.hacked") is None
        assert not messages
        browser.close()
