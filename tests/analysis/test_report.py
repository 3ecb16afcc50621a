"""What the report says of a sweep."""

import base64
import io
import json
import re
import tarfile
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import analysis
import pipeline
from analysis.cli.report import main
from analysis.opening import UnfinishedSweepWarning
from analysis.report import downloads, explorer, page, pictures, tables
from analysis.report.answer import answer
from analysis.report.study import study
from pipeline.policies import FixedRun, GrowingRun
from pipeline.priors import Discrete, Empirical, Uniform
from pipeline.simulation import driver
from pipeline.store.reading import OutdatedTheoryWarning
from pipeline.sweeps import SweepFailed
from tests.analysis.report_support import HOSTILE, hostile_sweep, small_sweep, words_of
from tests.analysis.support import CURVE, dataset


def text_of(ds):
    found = study(ds)
    return words_of(page.render(found, answer(found), None, [], {}))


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


def test_the_report_gives_its_answer_and_what_is_missing(report):
    text = words_of((report / "report.html").read_text(encoding="utf-8"))

    for sentence in (
        "Which of 8 policies does best on each of 2 priors?",
        "Two-target, m = 3 undefined",
        "at 100 pulls",
        "The simulation agrees with the exact curves in 13 of 13 checked cells",
        "Ranking on Uniform(0, 1) at 100 pulls",
    ):
        assert sentence in text
    assert not {"nan", "None", "<code>"} & set(text.replace(",", " ").split())


def test_each_table_on_a_prior_names_it(store):
    found = study(analysis.open_sweep(store))

    for prior in found.shown_priors:
        captions = [table.caption for table in tables.on_prior(found, prior)]
        assert len(captions) == 6
        assert all(found.names[prior] in caption for caption in captions)


def test_few_figures_are_unfolded_and_each_is_drawn_again_for_a_phone(report):
    html = (report / "report.html").read_text(encoding="utf-8")

    unfolded = re.sub("<details.*?</details>", "", html, flags=re.DOTALL)

    assert re.findall(r'<figure id="(\w+)"', unfolded) == ["regret_over_least", "best_policy_map"]
    assert unfolded.count("<source media=") == html.count("<source media=") == 2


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
        "Fixed run: k = 1; k = 2; k = 10 Leaves an arm after k failures in a row. It has no memory",
        "can go back to an earlier arm",
        "never goes back to one. It is stationary. It is told a prior and the horizon. Source: Bonald",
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
    with_numbers = re.findall(
        r'(?:</table>\s*(?:</div>\s*)?<p|<figcaption>).*?href="#data-(\w+)"', html, re.DOTALL
    )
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
        "The table has 8 of the 40 priors",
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
    given = pd.read_csv(tmp_path / "s-report/tables/answer.csv", dtype=str)
    assert "68.3" in given["text"][given["policy"] == "fixed_run(k=2)"].tolist()
    assert "The least possible regret was not computed" in text
    assert "The store has no record of its commands" in text
    assert "An earlier release solved 3 cells" in text

    with pytest.warns(OutdatedTheoryWarning):
        ds = analysis.open_sweep(tmp_path / "s.zarr")
    redeclared = analysis.write_report(ds, tmp_path / "gap", formats=[], answer={"measure": "gap"})
    assert "An earlier release solved 3 cells" in words_of(redeclared.read_text(encoding="utf-8"))


@pytest.mark.parametrize(
    ("options", "sentence"),
    [
        ({"replicates": 0}, "Values are exact."),
        ({"replicates": 1, "exact": False}, "± ? error may be larger"),
        ({"exact": False}, "A value with ± is a simulated mean"),
        ({"horizon": 1}, "best or tied for best on this prior"),
        ({"checkpoints": "all"}, "the best on this prior at 1,000 pulls: Fixed run, k = 2."),
        ({"priors": [Discrete([0.5], [1])], "optimum": True}, "always 0"),
    ],
)
def test_thin_and_degenerate_sweeps_get_a_report(tmp_path, options, sentence, few_figures):
    ds = small_sweep(tmp_path / "s.zarr", policies=[FixedRun(1), FixedRun(2)], **options)

    written = analysis.write_report(ds, tmp_path / "out", formats=[])

    assert sentence in words_of(written.read_text(encoding="utf-8"))


def test_an_unfinished_store_says_so_and_its_finished_cells_count(tmp_path, monkeypatch):
    sampler = driver.ready_sampler

    def fail_to_grow(prior, policy, *others):
        if policy == GrowingRun():
            raise RuntimeError("out of luck")
        return sampler(prior, policy, *others)

    monkeypatch.setattr(driver, "ready_sampler", fail_to_grow)
    with pytest.raises(SweepFailed):
        small_sweep(tmp_path / "s.zarr", policies=[FixedRun(2), GrowingRun()], exact=False)
    small_sweep(tmp_path / "s.zarr", [Discrete()], exact=False)

    with pytest.warns(UnfinishedSweepWarning, match="1 failed among 3 cells"):
        ds = analysis.open_sweep(tmp_path / "s.zarr")

    text = text_of(ds)
    assert "This sweep is unfinished" in text
    assert "out of luck" in text
    assert [entry.text for entry in answer(study(ds)).rows[1][1]] == ["failed", "not swept"]
    assert analysis.compare(ds)["note"].values[:, 1].tolist() == ["failed", "not_requested"]


def test_a_crossover_is_listed_with_its_checkpoints():
    n = 10 ** np.arange(5)

    assert "p1 p0 34 10 and 100" in text_of(dataset(n, expected=[[0.1 * n, 0.1 * np.sqrt(34 * n)]]))


def test_no_table_and_no_curve_shows_a_digit_that_the_error_does_not_allow():
    n, regret, least = [10**12], 1.39025e9, 1.39e9
    given = {"expected_regret_error": (CURVE, [[[8.5e5]]]), "least_regret": (("prior", "n"), [[least]])}
    found = study(dataset(n, expected=[[[regret]]], **given))

    (row,) = tables.on_prior(found, "prior0")[0].rows
    ((_, _, reward, *ranking),) = explorer.data(found)["priors"][0]["curves"][0]["points"]

    assert row[1:] == ranking == ["1", "1.39×10⁹", "exact", "1", "1.00", "< 1.1×10⁶", "0.00139"]
    assert reward == "0.998610"
    assert answer(found).rows[0][1][0].text == "1.00"


def test_a_slope_is_shown_with_its_range_and_only_where_the_gap_is_a_power():
    n = np.round(10 ** np.arange(0, 15.1, 0.25))
    ragged = n**0.75 * (1.5 + np.sin(np.log(n)))

    found = study(dataset(n, expected=[[n**0.5, ragged]]))

    rates = next(table for table in tables.on_prior(found, "prior0") if table.source == "rates")
    assert rates.rows == [
        ["p0", "a power of n", "−0.50", "from 10¹² to 10¹⁵ pulls"],
        ["p1", "no clear law", "", ""],
    ]


def test_a_policy_that_stops_early_is_ranked_where_it_stops():
    n, stops = [10, 100, 1000], {"policy_last_pull": ("policy", [1000, 100])}

    ranking = study(dataset(n, expected=[[[5, 50, 500], [5, 20, np.nan]]], **stops)).ranking

    assert ranking.loc[ranking["rank"] == 1, ["n", "policy"]].values.tolist() == [[1000, "p0"], [100, "p1"]]


def test_cells_that_an_extension_left_with_fewer_replicates_are_counted(tmp_path):
    first = small_sweep(tmp_path / "s.zarr")
    assert "pulls, 20 replicates a cell" in text_of(first)

    extended = small_sweep(tmp_path / "s.zarr", policies=FixedRun(3), replicates=50)

    assert "pulls, up to 50 replicates a cell" in text_of(extended)


def test_a_sweep_with_nothing_done_yet_gets_a_report(tmp_path):
    ds = dataset([1, 10], np.full((1, 2, 5, 2), np.nan), status=(("prior", "policy"), [["pending"] * 2]))

    html = analysis.write_report(ds, tmp_path).read_text(encoding="utf-8")

    assert all(text in html for text in ("2 pending among 2 cells", ">pending<", "nothing to draw"))


def test_a_disagreement_with_theory_leads_the_answer(store):
    ds = analysis.open_sweep(store)

    found = answer(study(ds.assign(expected_regret=ds["expected_regret"] / 10)))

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
