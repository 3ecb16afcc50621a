"""The page in real browsers: its interactive view, on paper, on a phone and with scripts off."""

import io
import os
import re
import shutil

import pandas as pd
import pytest

import analysis
import pipeline
from analysis.report.pictures import FIGURES
from analysis.typography import number
from pipeline.policies import GrowingRun, RandomRun, m_dist
from pipeline.priors import Discrete, Uniform
from tests.analysis.firefox import firefox_tab
from tests.analysis.report_support import HOSTILE, hostile_sweep, value_of

pytestmark = pytest.mark.services
CURVES = "#explorer-plot .scatterlayer .trace"
A4_TEXT_WIDTH = 703  # pixels, between the page's margins


@pytest.fixture(scope="module")
def report(store, tmp_path_factory):
    return analysis.write_report(analysis.open_sweep(store), tmp_path_factory.mktemp("report"), formats=[])


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    quiet = ["gpu", "quic", "background-networking", "component-update", "sync"]
    chromium = os.environ.get("CHROMIUM") or shutil.which("chromium") or shutil.which("chromium-browser")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=[f"--disable-{q}" for q in quiet])


@pytest.fixture(params=["chromium", "firefox"])
def either_tab(request, tmp_path):
    is_firefox = request.param == "firefox"
    with firefox_tab(tmp_path) if is_firefox else request.getfixturevalue("browser").new_page() as tab:
        yield tab


@pytest.fixture
def visit(browser, tmp_path):
    """Open a copy of a page, with nothing beside it. It must fetch nothing and log nothing."""
    alone, complaints, tabs = tmp_path / "alone.html", [], []

    def note(request):
        if not request.url.startswith(("data:", alone.as_uri())):
            complaints.append(request.url)

    def opened(page, width=1200, **options):
        tabs.append(tab := browser.new_page(viewport={"width": width, "height": 900}, **options))
        tab.set_default_timeout(120_000)
        tab.on("request", note)
        tab.on("console", lambda message: complaints.append(message.text))
        tab.on("pageerror", complaints.append)
        shutil.copy(page, alone)
        tab.goto(alone.as_uri())
        return tab

    yield opened
    for tab in tabs:
        tab.close()
    assert not complaints


def rows_of(table):
    return table.evaluate(
        "table => [...table.tBodies[0].rows].map(r => [...r.cells].map(c => c.textContent))"
    )


def point_at(tab, trace, at):
    """Move the mouse to a point of a curve, and return what the page then says."""
    tab.locator("#explorer-plot").scroll_into_view_if_needed()
    x, y = tab.evaluate(
        """([trace, at]) => {
            const plot = document.getElementById("explorer-plot"), { xaxis, yaxis } = plot._fullLayout;
            const { left, top } = plot.querySelector(".nsewdrag").getBoundingClientRect();
            const { x, y } = plot.data[trace];
            return [left + xaxis.d2p(x[at]), top + yaxis.d2p(y[at])];
        }""",
        [trace, at],
    )
    tab.mouse.move(x, y)
    return tab.locator("#explorer-plot .hovertext").text_content()


def unfold_by_hand(tab):
    for summary in tab.locator("summary").all()[::-1]:
        summary.click()


def overflowing(tab):
    """Return what is shown but reaches beyond the window, or is cut off by its own box."""
    return tab.evaluate(
        """() => [...document.querySelectorAll("table, td, th, p, pre, select, img, .plotly")]
            .filter(e => e.checkVisibility() && (e.getBoundingClientRect().right > innerWidth + 1
                || (e.matches("td, th") && e.scrollWidth > e.clientWidth + 1)))
            .map(e => e.outerHTML.slice(0, 120))"""
    )


def test_a_reader_picks_a_prior_and_a_horizon_and_sees_the_ranking(visit, report, store):
    tab, ds = visit(report), analysis.open_sweep(store).sel(prior=Uniform().label)
    names = analysis.readable_labels(ds)
    assert tab.locator("#answer table").bounding_box()["y"] < 900
    assert tab.evaluate("[...document.links].every(a => a.download || document.querySelector(a.hash))")

    tab.select_option("#explorer-prior", label="Uniform(0, 1)")
    for n in (100, 10**6):
        tab.fill("#explorer-horizon", str(ds.indexes["n"].get_loc(n)))

        found = analysis.compare(ds, n).isel(prior=0).to_dataframe().dropna(subset="mean").sort_values("mean")
        shown = {row[0]: row[1:] for row in rows_of(tab.locator("#explorer-ranking"))}
        assert next(iter(shown)) == names[found.index[0]]
        for policy, cell in found.iterrows():
            place, mean, _, behind, ratio, excess, gap = shown[names[policy]]
            assert re.match(r"\d+", place)[0] == f"{cell['rank']:.0f}"
            truths = [cell["mean"], cell["mean"] / found["mean"].min(), cell["over_least_regret"]]
            assert [value_of(text) for text in (mean, behind, ratio, excess, gap)] == pytest.approx(
                [*truths, cell["excess_regret"], cell["gap"]], rel=5e-3 if cell["source"] == "exact" else 0.05
            )
            assert ("±" in mean) == (cell["source"] != "exact")
    assert shown["Thompson"][2] == "no value here"


def test_a_reader_reads_values_off_the_curves_and_hides_policies(visit, report, store):
    tab, ds = visit(report), analysis.open_sweep(store)
    tab.select_option("#explorer-prior", label="Uniform(0, 1)")
    assert tab.locator(CURVES).count() == 1 + 8

    tab.get_by_role("button", name="Hide all").click()
    tab.get_by_role("checkbox", name="Fixed run, k = 2").check()
    tab.select_option("#explorer-measure", label="mean regret")

    assert tab.locator(CURVES).count() == 1 + 1
    regret = ds["expected_regret"].sel(prior=Uniform().label, policy="fixed_run(k=2)", n=10**5).values
    assert (
        point_at(tab, 1, ds.indexes["n"].get_loc(10**5))
        == f"Fixed run, k = 2{number(float(regret), 3)} at n = 10⁵"
    )
    tab.mouse.down()
    tab.mouse.up()
    tab.get_by_text("Ranking on Uniform(0, 1) at 10⁵ pulls").wait_for()
    assert tab.inner_text("#explorer-coinciding") == ""
    tab.get_by_role("button", name="Show all").click()
    assert tab.locator(CURVES).count() == 1 + 8
    assert "coincide: Fixed run, k = 1; Random run, P(M > m)" in tab.inner_text("#explorer-coinciding")


def test_after_back_the_plot_is_of_the_prior_that_is_chosen(either_tab, report, tmp_path):
    tab, elsewhere = either_tab, tmp_path / "elsewhere.html"
    elsewhere.write_text("<!doctype html><title>elsewhere</title>")
    tab.goto(report.as_uri())
    tab.select_option("#explorer-prior", label="Uniform(0, 1)")
    tab.select_option("#explorer-measure", label="mean regret")
    assert tab.evaluate("() => document.getElementById('explorer-title').textContent") == "On Uniform(0, 1)"
    # A page that listens for this is loaded afresh, and is not brought back whole from the cache.
    tab.evaluate("() => { addEventListener('unload', () => {}); document.body.id = 'old' }")

    tab.goto(elsewhere.as_uri())
    tab.go_back()

    chosen, shown, title, axis, caption, is_old = tab.evaluate(
        """() => [...document.querySelectorAll("select")].map(choice => choice.selectedOptions[0].text)
            .concat(["#explorer-title", "#explorer-plot .ytitle", "#explorer-ranking caption"]
                .map(selector => document.querySelector(selector).textContent), document.body.id === "old")"""
    )
    assert not is_old
    assert tab.evaluate(f"() => document.querySelectorAll('{CURVES} path.js-line').length") > 1
    assert (title, axis) == (f"On {chosen}", shown)
    assert caption.startswith(f"Ranking on {chosen} at")


def test_the_numbers_are_saved_from_beside_a_figure(visit, report):
    tab = visit(report)

    with tab.expect_download() as saving:
        tab.locator("#best_policy_map a.numbers").click()

    assert saving.value.suggested_filename == "best_policy.csv"
    pd.testing.assert_frame_equal(
        *map(pd.read_csv, (saving.value.path(), report.parent / "tables/best_policy.csv"))
    )


def test_with_scripts_off_the_page_is_complete(visit, report):
    tab = visit(report, java_script_enabled=False)

    unfold_by_hand(tab)

    assert not tab.locator("#explore").is_visible()
    assert tab.locator("#tables table:visible").count() == tab.locator("#tables table").count() > 8
    assert tab.locator("figure img:visible").count() == len(FIGURES)
    with tab.expect_download() as saving:
        tab.locator("#data-ranking a").click()
    assert saving.value.path().read_bytes() == (report.parent / "tables/ranking.csv").read_bytes()


def test_on_a4_the_page_is_short_and_once_unfolded_every_table_is_printed_whole(visit, report):
    from pypdf import PdfReader

    tab = visit(report, A4_TEXT_WIDTH)
    tables = tab.locator("#tables table, #check table").all()
    assert not any(table.is_visible() for table in tables)
    assert len(PdfReader(io.BytesIO(tab.pdf(prefer_css_page_size=True))).pages) <= 3

    tab.get_by_role("button", name="Unfold everything").click()
    pages = PdfReader(io.BytesIO(tab.pdf(prefer_css_page_size=True))).pages

    assert round(pages[0].mediabox.width) == 595
    printed = re.sub(r"\s", "", "".join(page.extract_text() for page in pages))
    printed = printed.translate({0xFB00: "ff", 0xFB01: "fi", 0xFB02: "fl"})
    rows = [re.sub(r"\s", "", "".join(row)) for table in tables for row in rows_of(table)]
    assert [row for row in rows if row not in printed] == []
    assert any("×10" in row for row in rows)
    assert "Hideall" not in printed
    tab.emulate_media(media="print")
    assert overflowing(tab) == []
    assert tab.locator("figure img:visible").count() == len(FIGURES)


@pytest.mark.parametrize("scripts", [True, False])
def test_at_phone_width_nothing_is_hidden(visit, report, scripts):
    tab = visit(report, 390, java_script_enabled=scripts)
    assert tab.evaluate("document.documentElement.scrollHeight") < 8000
    unfold_by_hand(tab)

    assert overflowing(tab) == []
    assert tab.evaluate("document.documentElement.scrollWidth") <= 390
    assert (tab.locator(CURVES).count() > 1) == scripts


def test_at_phone_width_no_text_of_a_figure_is_clipped(visit, tmp_path):
    schedules = [GrowingRun(schedule, scale) for schedule in ("sqrt", "log") for scale in (0.25, 1)]
    policies = [*schedules, RandomRun(m_dist.Mass(), assumed=Uniform(0, 0.65))]
    ds = pipeline.sweep([Uniform(), Discrete()], policies, 10**4, 0, tmp_path / "s.zarr", cluster="inline")
    tab = visit(analysis.write_report(ds, tmp_path / "out", formats=[]), 390)
    tab.get_by_role("button", name="Unfold everything").click()

    # Each drawing that the browser chose is put in the page, where its letters can be measured.
    found = tab.evaluate(
        """() => [...document.images].map(image => {
            const holder = document.body.appendChild(document.createElement("div"));
            holder.innerHTML = decodeURIComponent(image.currentSrc.replace(/^[^,]*,/, ""));
            const frame = holder.firstChild.getBoundingClientRect(), shown = image.getBoundingClientRect();
            const letters = [...holder.querySelectorAll("use")].filter(u => /DejaVu/.test(u.href.baseVal));
            const boxes = letters.map(letter => letter.getBoundingClientRect()).filter(box => box.width);
            const cut = boxes.filter(box => box.left < frame.left || box.right > frame.right
                || box.top < frame.top || box.bottom > frame.bottom);
            holder.remove();
            const [isFolded, scale] = [Boolean(image.closest("details")), shown.width / frame.width];
            return { letters: boxes.length, cut: cut.length, right: shown.right, scale, isFolded };
        })"""
    )

    figures = pd.DataFrame(found)
    assert (figures["letters"] > 100).all()
    assert (figures["cut"] == 0).all()
    assert (figures["right"] <= 390).all()
    assert figures["scale"][~figures["isFolded"]].tolist() == pytest.approx([1, 1], abs=0.05)


def test_users_text_stays_text_in_the_page_and_in_the_plot(visit, tmp_path):
    tab = visit(analysis.write_report(hostile_sweep(), tmp_path / "hostile", formats=[]))

    assert tab.title() == tab.inner_text("h1") == HOSTILE[0]
    assert [row[0] for row in rows_of(tab.locator("#explorer-ranking"))] == HOSTILE
    assert tab.locator("#explorer-prior option").all_text_contents() == HOSTILE
    assert point_at(tab, 2, 5).startswith(HOSTILE[1])
    assert tab.inner_text("#explorer-title") == f"On {HOSTILE[0]}"
    assert tab.evaluate("[...document.images].every(image => image.naturalWidth > 100)")
    assert tab.evaluate("window.hacked") is None
