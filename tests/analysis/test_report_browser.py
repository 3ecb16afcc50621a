"""The page in real browsers: its interactive view, on paper, on a phone and with scripts off."""

import io
import os
import re
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import analysis
from analysis.report.pictures import FIGURES
from analysis.typography import number
from pipeline.priors import Uniform
from tests.analysis.report_support import HOSTILE, hostile_sweep
from tests.analysis.support import dataset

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


def overflowing(tab):
    """Return what is shown but reaches beyond the window, or is cut off by its own box."""
    return tab.evaluate(
        """() => [...document.querySelectorAll("table, td, th, p, pre, select, .whole, .part, .plotly")]
            .filter(e => e.checkVisibility() && (e.getBoundingClientRect().right > innerWidth + 1
                || (e.matches("td, th") && e.scrollWidth > e.clientWidth + 1)))
            .map(e => e.outerHTML.slice(0, 120))"""
    )


def test_a_reader_picks_a_prior_and_a_horizon_and_sees_the_ranking(visit, report, store):
    tab, ds = visit(report), analysis.open_sweep(store).sel(prior=Uniform().label)
    names = analysis.readable_labels(ds)
    assert tab.locator("#answers").bounding_box()["y"] < 900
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
            assert [mean, excess, gap] == [number(cell[name]) for name in ("mean", "excess_regret", "gap")]
            assert [float(text.replace(",", "")) for text in (behind, ratio)] == pytest.approx(
                [cell["mean"] / found["mean"].min(), cell["over_least_regret"]], rel=5e-3
            )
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
        point_at(tab, 1, ds.indexes["n"].get_loc(10**5)) == f"Fixed run, k = 2{number(regret, 4)} at n = 10⁵"
    )
    tab.mouse.down()
    tab.mouse.up()
    tab.get_by_text("Ranking on Uniform(0, 1) at 10⁵ pulls").wait_for()
    tab.get_by_role("button", name="Show all").click()
    assert tab.locator(CURVES).count() == 1 + 8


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

    assert not tab.locator("#explore").is_visible()
    assert tab.locator("#tables table:visible").count() == tab.locator("#tables table").count() > 8
    assert tab.locator("figure img:visible").count() == len(FIGURES)
    with tab.expect_download() as saving:
        tab.locator("#data-ranking a").click()
    assert saving.value.path().read_bytes() == (report.parent / "tables/ranking.csv").read_bytes()


def test_on_a4_every_table_is_printed_whole(visit, report):
    from pypdf import PdfReader

    tab = visit(report, A4_TEXT_WIDTH)
    tables = tab.locator("#tables table, #check table").all()
    assert not all(table.is_visible() for table in tables)

    pages = PdfReader(io.BytesIO(tab.pdf(prefer_css_page_size=True))).pages

    assert round(pages[0].mediabox.width) == 595
    printed = re.sub(r"\s", "", "".join(page.extract_text() for page in pages))
    printed = printed.translate({0xFB00: "ff", 0xFB01: "fi", 0xFB02: "fl"})
    rows = [re.sub(r"\s", "", "".join(row)) for table in tables for row in rows_of(table)]
    assert [row for row in rows if row not in printed] == []
    assert any("×10" in row for row in rows)
    assert "Hideall" not in printed
    tab.emulate_media(media="print")
    tab.evaluate("dispatchEvent(new Event('beforeprint'))")
    assert overflowing(tab) == []
    assert tab.locator("figure img:visible").count() == len(FIGURES)


@pytest.mark.parametrize("scripts", [True, False])
def test_at_phone_width_nothing_is_hidden(visit, report, scripts):
    tab = visit(report, 360, java_script_enabled=scripts)
    for summary in tab.locator("details:not([open]) summary").all()[::-1]:
        summary.click()

    assert overflowing(tab) == []
    assert tab.evaluate("document.documentElement.scrollWidth") <= 360
    assert tab.locator("#gap .panel:visible").count() == 2 * scripts
    if scripts:  # each panel is nearly as large as in its figure, which is 1056 pixels wide
        assert tab.locator("#gap .panel img").first.bounding_box()["width"] > 600
        assert tab.locator(CURVES).count() > 1


def test_users_text_stays_text_in_the_page_and_in_the_plot(visit, tmp_path):
    tab = visit(analysis.write_report(hostile_sweep(), tmp_path / "hostile", formats=[]))

    assert tab.title() == tab.inner_text("h1") == HOSTILE[0]
    assert [row[0] for row in rows_of(tab.locator("#explorer-ranking"))] == HOSTILE
    assert tab.locator("#explorer-prior option").all_text_contents() == HOSTILE
    assert point_at(tab, 2, 5).startswith(HOSTILE[1])
    assert tab.evaluate("[...document.images].every(image => image.naturalWidth > 100)")
    assert tab.evaluate("window.hacked") is None


def test_the_interactive_view_draws_in_firefox(tmp_path):
    n = 10 ** np.arange(7)
    page = analysis.write_report(dataset(n, expected=[[n**0.5 / 2]]), tmp_path / "out", formats=[])
    # Only the plot is left to be seen, so any of its curve's colour is of its drawing.
    alone = "<style>body > :not(#explore), #explore > :not(#explorer-plot) { display: none }</style>"
    page.write_text(
        page.read_text(encoding="utf-8").replace("</head>", alone + "</head>", 1), encoding="utf-8"
    )
    firefox, profile = (
        os.environ.get("FIREFOX") or shutil.which("firefox-esr") or "firefox",
        tmp_path / "profile",
    )
    profile.mkdir()
    (profile / "user.js").write_text('user_pref("network.dns.disabled", true);')  # lest it call its makers

    options = ["--headless", "--offline", "--no-remote", "--profile", profile, "--window-size=1000,600"]
    command = [firefox, *options, "--screenshot", tmp_path / "shot.png", page.as_uri()]
    subprocess.run(command, env=os.environ | {"HOME": str(tmp_path)}, check=True, timeout=240)

    pixels = np.asarray(Image.open(tmp_path / "shot.png").convert("RGB"), dtype=int)
    is_curve = np.abs(pixels - [0xD5, 0x5E, 0x00]).max(axis=-1) < 40
    assert is_curve.any(axis=0).sum() > 600
