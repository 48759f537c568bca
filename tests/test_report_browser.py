"""The report of a search in headless Chromium, opened as a file."""

import os
import re
import shutil
from pathlib import Path
from urllib.parse import urlparse
from urllib.request import url2pathname

import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright

from grbray.report.search_listings import TRIGGER_COLUMNS
from tests.report_samples import AWKWARD, NO_DATA, report, scored

NAMES = ["unseen", AWKWARD, *(f"B{index}" for index in range(2, 301)), "bright"]
ROWS, PHONE = "#all-triggers tbody tr:visible", {"width": 360, "height": 740}


@pytest.fixture(scope="module")
def browser():
    """Once GRBRAY_CHROMIUM is set, a missing browser fails these tests."""
    program = os.environ.get("GRBRAY_CHROMIUM") or shutil.which("chromium")
    if not program:
        pytest.skip("needs Chromium")
    with sync_playwright() as playwright:
        # It resolves no name, so that neither a page nor the browser itself can reach another host.
        yield playwright.chromium.launch(
            executable_path=program, args=["--host-resolver-rules=MAP * ~NOTFOUND"]
        )


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    records = [
        NO_DATA,
        *(scored(sigma) for sigma in np.linspace(0, 2, 300)),
        scored(7, note="a long note " * 20),
    ]
    report(folder, records, [("list.csv", "lost one", "no position")], simulated=True, name=NAMES)
    return folder


@pytest.fixture
def tab(browser):
    """A blank page, whose test fails if a script does."""
    with browser.new_context(permissions=["clipboard-read", "clipboard-write"]) as context:
        page, errors = context.new_page(), []
        page.on("pageerror", lambda error: errors.append(error))
        yield page
    assert not errors


@pytest.fixture
def page(tab, folder):
    tab.goto((folder / "report.html").as_uri())
    return tab


def names(page):
    return page.locator(f"{ROWS} td:first-child").all_text_contents()


def test_scored_rows_come_first_and_sorting_reaches_every_row(page):
    assert names(page) == NAMES[:101:-1]
    heading = page.locator("#all-triggers").get_by_role("button", name="Significance")
    heading.press("Enter")
    page.locator("#all-triggers").get_by_role("button", name="Show more rows").click()
    assert names(page) == [*NAMES[1:], "unseen"]
    heading.press("Enter")
    assert names(page) == NAMES[::-1]


def test_a_status_and_words_filter_the_triggers_and_what_was_set_aside(page):
    page.get_by_role("button", name="1 no_data").press("Space")
    assert names(page) == ["unseen"]
    page.get_by_role("button", name="1 no_data").click()
    page.get_by_role("searchbox").fill("b25 OK")
    assert set(names(page)) == {name for name in NAMES if name.startswith("B25")}
    expect(page.get_by_text("lost one")).to_be_hidden()
    page.get_by_role("searchbox").fill("LOST")
    expect(page.get_by_text("lost one")).to_be_visible()
    assert not names(page) and "0 of 302 triggers and 1 set aside" in page.locator("#matches").text_content()


@pytest.mark.parametrize("by_way_of_a_section", [False, True])
def test_after_back_the_filter_and_the_table_agree(page, by_way_of_a_section):
    page.get_by_role("button", name="301 ok").click()
    page.get_by_role("searchbox").fill("B300")
    if by_way_of_a_section:
        page.get_by_role("link", name="Files").click()
    with page.expect_navigation():
        page.get_by_role("link", name="circulars.txt").click()
    page.go_back()
    expect(page.get_by_role("searchbox")).to_have_value("B300")
    expect(page.get_by_role("button", name="301 ok")).to_have_attribute("aria-pressed", "true")
    assert names(page) == ["B300"]


def test_every_link_leads_somewhere(page):
    links = page.eval_on_selector_all("a", "(links) => links.map((link) => link.href)")
    files = {Path(url2pathname(urlparse(link).path)) for link in links}
    assert {file.suffix for file in files} == {".html", ".pdf", ".png", ".tex", ".txt"}
    assert all(file.is_file() for file in files)
    for target in {urlparse(link).fragment for link in links} - {""}:
        assert re.fullmatch(r"row\d+", target) or page.locator(f"#{target}").count() == 1
    page.locator("#detections").get_by_role("link", name="bright").click()
    expect(page.locator("#row301 h3")).to_be_in_viewport()


@pytest.mark.parametrize("row", [1, 100, 101, 300])
def test_a_trigger_opens_to_its_times_in_view_windows_and_limits(page, row):
    page.get_by_role("button", name="Show more rows").click()
    page.locator(f"a[href='#row{row}']").press("Enter")
    for text in (f"{NAMES[row]}: upper limit", "55 to 200, 504 to 648", "0 to 200", "< 3.3e-4", "SUBJECT:"):
        expect(page.get_by_role("dialog")).to_contain_text(text)
    page.keyboard.press("Escape")
    expect(page.locator(f"a[href='#row{row}']")).to_be_focused()


def test_a_link_from_another_page_opens_its_trigger(tab, folder):
    tab.goto(f"{(folder / 'report.html').as_uri()}#row0")
    expect(tab.get_by_role("dialog")).to_contain_text("the archive does not cover the windows")


@pytest.mark.parametrize(("row", "place"), [(301, "#row301"), (1, "dialog")])
def test_a_circular_is_copied_from_the_keyboard(tab, folder, row, place):
    tab.goto(f"{(folder / 'report.html').as_uri()}#row{row}")
    tab.locator(place).get_by_text("Draft GCN circular").focus()
    tab.keyboard.press("Tab")
    tab.keyboard.press("Enter")
    expect(tab.locator(place)).to_contain_text("Copied.")
    written = (folder / "circulars.txt").read_text().split(f"\n{'=' * 78}\n\n")
    assert tab.evaluate("navigator.clipboard.readText()") == written[row - 1]


def test_printing_keeps_every_row_and_column_and_the_banner(page):
    page.set_viewport_size({"width": 718, "height": 1000})  # upright A4, in case landscape is refused
    page.emulate_media(media="print", color_scheme="dark")
    assert len(names(page)) == len(NAMES)
    assert page.locator("#all-triggers th:visible").count() == len(TRIGGER_COLUMNS)
    assert page.evaluate("document.documentElement.scrollWidth") <= 718
    expect(page.locator("#all-triggers .scroll")).to_have_css("overflow", "visible")
    expect(page.locator(".simulated")).to_have_css("color", "rgb(156, 28, 28)")
    expect(page.locator("body")).to_have_css("color", "rgb(28, 35, 41)")


def test_a_phone_shows_a_detections_time_and_flux_without_sideways_scrolling(page):
    page.set_viewport_size(PHONE)
    for text in ("2018-02-22T18:24:37.000", "(2.00 ± 0.50)e-4"):
        expect(page.locator("#detections").get_by_text(text)).to_be_in_viewport(ratio=1)
    page.locator("#row301").scroll_into_view_if_needed()
    assert page.evaluate("document.documentElement.scrollWidth") == PHONE["width"]


def test_the_page_follows_the_systems_dark_mode(page):
    def brightness(colour):
        shown = page.locator(f"{ROWS} td").last.evaluate(f"(cell) => getComputedStyle(cell).{colour}")
        return np.mean([int(part) for part in re.findall(r"\d+", shown)])

    assert brightness("color") < 60 and brightness("backgroundColor") > 200
    page.emulate_media(color_scheme="dark")
    assert brightness("color") > 200 and brightness("backgroundColor") < 60


@pytest.mark.parametrize("records", [[], [NO_DATA], [scored(1)]], ids=["empty", "unscored", "limit"])
def test_a_page_without_detections_works(tab, tmp_path, records):
    report(tmp_path, records)
    tab.goto((tmp_path / "report.html").as_uri())
    tab.get_by_role("searchbox").fill("GRB")
    assert len(names(tab)) == len(records) and not tab.locator("#detections").count()
    expect(tab.get_by_role("button", name="Copy")).to_have_count(sum(bool(one.windows) for one in records))
