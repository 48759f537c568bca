"""The report of a search: what it says, what it draws, and how its table sorts."""

import html
import json
import os
import re
import shutil
import subprocess

import numpy as np
import pytest
from astropy.table import Table
from PIL import Image

from grbray.report import formats, search_report
from grbray.report.control_figure import stated_against_observed
from grbray.report.detection_figures import sky_map
from grbray.report.figures import drawable
from grbray.report.search_report import write_search_report
from grbray.sky.directions import Field
from grbray.stages.records import provenance
from grbray.stages.search_tables import add_catalogue_statistics, result_rows
from grbray.stats.counting import p_value_of

AWKWARD = "../x <script>\"$x^$' 源"
NOTHING_SET_ASIDE = Table(names=("source", "name", "reason"), dtype=[str] * 3)
TRIGGER = {
    "name": "GRB 1",
    "trigger_time": "2018-02-22T18:24:37.000",
    "time_uncertainty": 0.0,
    "ra": 220.0,
    "dec": -27.0,
    "error_radius": 0.5,
    "error_containment": 0.68,
    "error_assumed": False,
}
NO_DATA = {"status": "no_data", "window": 200.0, "covered": 0.0}


def scored(sigma, **changes):
    row = {"status": "ok", "detector": "cnn", "sigma": sigma, "p_value": float(p_value_of(sigma))}
    row |= {"sigma_is_lower_bound": False, "n_on": 3, "exposure": 4e4}
    return row | {"window": 200.0, "covered": 200.0, "search_radius": 1.0} | changes


def measured(sigma, **changes):
    fluxes = {"flux": 2e-4, "flux_err": 5e-5, "flux_lo": 1.6e-4, "flux_hi": 2.6e-4, "flux_ul": 3.21e-4}
    fluences = {"fluence": 3e-5, "fluence_err": 7e-6, "fluence_ul": 4e-5}
    place = {"best_x": 0.3, "best_y": 0.1, "best_ra": 220.3, "best_dec": -27.1, "best_radius": 0.8}
    return scored(sigma, **fluxes | fluences | (place if sigma >= 3 else {}) | changes)


def details(probability=0.9):
    photons = {"time": [5.0, 50.0, 90.0], "energy": [120.0, 300.0, 2e3], "ra": [220.1, 221.0, 217.0]}
    return {
        "photons": photons | {"dec": [-27.2, -26.0, -30.0], "burst_probability": [probability] * 3},
        "exposure_map": np.full((25, 25), 4e4).tolist(),
        "time_bin": 5.0,
        "live_area": [200.0] * 40,
    }


def results_of(rows, names=None, simulated=False):
    triggers = Table([TRIGGER])[np.zeros(len(rows), int)]
    if names:
        triggers["name"] = names
    results = result_rows(triggers, rows)
    configuration = {"model": "0123abcd", "seed": 7}
    results.meta = provenance(configuration=configuration, inputs=["<in>.csv"], simulated=simulated)
    add_catalogue_statistics(results)
    return results


def report(folder, results, rejected=NOTHING_SET_ASIDE, controls=None):
    detections = {
        index: details(None if row["status"] == "confused" else 0.9)
        for index, row in enumerate(formats.rows_of(results))
        if (row["sigma"] or 0) >= 3
    }
    write_search_report(str(folder), results, detections, rejected, controls)
    return (folder / "report.html").read_text()


def table_of(page):
    """The table of all triggers, as a dictionary of cell texts for each row."""
    table = page.split('id="all-triggers"')[1].split("</table>")[0]
    titles = re.findall(r"<button>(.*?)</button>", table)
    cells = [html.unescape(re.sub("<.*?>", "", cell)) for cell in re.findall(r"<td.*?</td>", table)]
    return [dict(zip(titles, row, strict=True)) for row in np.reshape(cells, (-1, len(titles))).tolist()]


def circulars(page):
    return [" ".join(html.unescape(text).split()) for text in re.findall(r"<pre>(.*?)</pre>", page, re.S)]


@pytest.fixture
def undrawn(monkeypatch):
    monkeypatch.setattr(search_report, "MOST_DRAWN", 0)


@pytest.fixture(scope="module")
def mixed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    rows = [
        measured(7.9975, sigma_is_lower_bound=True),
        scored(4.0, status="confused", detector="on_off", note="a source shows"),
        measured(2.999),
        NO_DATA,
    ]
    results = results_of(rows, [AWKWARD, AWKWARD, "faint", "unseen"], simulated=True)
    rejected = Table(rows=[("list.csv", "<b>lost", "no position")], names=NOTHING_SET_ASIDE.colnames)
    return folder, report(folder, results, rejected, results_of([measured(0.5), NO_DATA]))


def test_bounds_limits_and_missing_values_are_shown_as_such(mixed):
    bright, confused, faint, unseen = table_of(mixed[1])
    assert (bright["Significance"], bright["Flux or limit"]) == ("≥ 7.99", "(2.00 ± 0.50)e-4")
    assert bright["p-value"] == "≤ 6.4e-16" and bright["q-value"].startswith("≤")
    assert (confused["Significance"], confused["Flux or limit"]) == ("4.00", "—")
    assert (faint["Significance"], faint["Flux or limit"]) == ("2.99", "< 3.3e-4")
    assert {unseen[title] for title in ("Significance", "q-value", "Photons", "Flux or limit")} == {"—"}
    assert "<b>2 detections</b>" in mixed[1] and "0.004 expected by chance" in mixed[1]


def test_names_stay_text_and_equal_names_keep_their_own_figures(mixed):
    folder, page = mixed
    assert table_of(page)[0]["Name"] == AWKWARD
    assert page.count("<script") == 1 and "&lt;b&gt;lost" in page and "&lt;in&gt;.csv" in page
    stems = ["controls", *(f"row{row}-x-script-x-{kind}" for row in (0, 1) for kind in ("sky", "arrivals"))]
    expected = {f"figures/{stem}.{kind}" for stem in stems for kind in ("png", "pdf")} | {"report.html"}
    assert {path.relative_to(folder).as_posix() for path in folder.rglob("*.*")} == expected
    assert drawable("$é源\n") == r"\$é\u6e90\n"


def test_the_page_needs_nothing_else_and_figures_carry_their_provenance(mixed):
    folder, page = mixed
    assert all(link.startswith(("data:", "#")) for link in re.findall(r'(?:src|href)="(.*?)"', page))
    assert page.count("<img") == 5 and "0123abcd" in page
    record = json.loads(Image.open(folder / "figures" / "row1-x-script-x-sky.png").info["Description"])
    assert record["trigger"]["name"] == AWKWARD and record["configuration"]["seed"] == 7
    pdf = (folder / "figures" / "controls.pdf").read_bytes()
    assert b"0123abcd" in pdf and b"/Type3" not in pdf


def test_simulated_data_is_labelled_everywhere(mixed):
    folder, page = mixed
    assert "<b>Simulated data.</b>" in page
    assert all("SIMULATED DATA" in circular for circular in circulars(page))
    corner = np.asarray(Image.open(folder / "figures" / "row0-x-script-x-sky.png"), int)[:30, -200:]
    assert (corner[..., 0] - corner[..., 2] > 100).any()  # the red label


def test_a_circular_states_only_what_its_row_holds(mixed, tmp_path, undrawn):
    bright, confused = circulars(mixed[1])
    assert "DRAFT" in bright and ">= 7.99 sigma" in bright and "220.30, -27.10" in bright
    assert "Caution (confused): a source shows. No flux was measured. No position was measured." in confused
    lone = measured(3.5, status="no_background", note="too little data", covered=120.0)
    page = report(tmp_path, results_of([lone]))
    (circular,) = circulars(page)
    assert "Caution (no background)" in circular and "cover 120 s" in circular and "2.00e-4" in circular
    assert "q-value" not in circular and "SIMULATED" not in page and "Simulated" not in page


@pytest.mark.parametrize(
    ("rows", "headline"),
    [
        ([], "Nothing could be tested"),
        ([NO_DATA], "Nothing could be tested"),
        ([measured(1)], "0 detections"),
    ],
)
def test_a_search_without_detections_leaves_no_earlier_figure(tmp_path, rows, headline):
    (tmp_path / "figures").mkdir()
    for name in ("row0-GRB-1-sky.pdf", "mine.pdf"):
        (tmp_path / "figures" / name).touch()
    page = report(tmp_path, results_of(rows), controls=results_of([NO_DATA]))
    assert headline in page.split("<nav>")[0] and len(table_of(page)) == len(rows)
    assert [path.name for path in (tmp_path / "figures").iterdir()] == ["mine.pdf"]


def test_the_sky_map_puts_photons_at_their_coordinates():
    (row,) = formats.rows_of(results_of([measured(5)]))
    one = details() | {"photons": {"ra": [225.0], "dec": [-24.0]}}
    axes = sky_map(row, one).axes[0]
    (marked,) = axes.collections[0].get_offsets()
    truth = Field.from_equatorial(225.0, -24.0)
    assert axes.wcs.pixel_to_world_values(*marked) == pytest.approx((truth.l, truth.b), abs=1e-6)
    image = axes.images[0].get_array()
    assert np.unravel_index(image.argmax(), image.shape)[::-1] == tuple(marked.round())
    assert image.sum() * 0.5**2 == pytest.approx(1)
    assert axes.patches[-1].center == pytest.approx((49.5 - 0.6, 49.5 + 0.2))


def test_the_band_holds_exact_p_values_and_not_overstated_ones():
    def share_inside(p_values):
        axes = stated_against_observed(p_values).axes[0]
        return axes.collections[0].get_paths()[0].contains_points(axes.lines[-1].get_xydata()).mean()

    uniform = np.random.default_rng(0).random(2000)
    assert share_inside(uniform) > 0.85
    assert share_inside(uniform / 2) < 0.1


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
def test_sorting_and_filtering_in_a_browser(tmp_path, undrawn):
    rows = [NO_DATA, *(measured(sigma) for sigma in np.linspace(0, 2, 300)), measured(7)]
    page = report(tmp_path, results_of(rows, [f"B{index}" for index in range(len(rows))]))
    driver = """<script>
    const listing = document.getElementById("all-triggers"), seen = [];
    const look = () => seen.push([...listing.querySelectorAll("tbody tr")]
        .filter((row) => row.offsetHeight).map((row) => row.cells[0].textContent));
    const heading = [...listing.querySelectorAll("th button")].find((one) => one.textContent == "p-value");
    heading.click(); look();
    heading.click(); listing.querySelector(".more").click(); look();
    const filter = listing.querySelector("input");
    filter.value = "NO_data"; filter.dispatchEvent(new Event("input")); look();
    document.body.textContent = JSON.stringify(seen);
    </script>"""
    (tmp_path / "driven.html").write_text(page.replace("</body>", f"{driver}</body>"))
    flags = ["headless", "dump-dom", "no-first-run", f"user-data-dir={tmp_path / 'profile'}"]
    flags += [
        f"disable-{name}" for name in ("gpu", "quic", "background-networking", "component-update", "sync")
    ]
    flags += ["no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
    command = ["chromium", *(f"--{flag}" for flag in flags), (tmp_path / "driven.html").as_uri()]
    shown = subprocess.run(command, capture_output=True, text=True, timeout=90, check=True).stdout
    rising, falling, filtered = json.loads(re.search(r"<body>(.*)</body>", shown, re.S)[1])
    assert rising == [f"B{index}" for index in range(301, 101, -1)]
    assert falling == [f"B{index}" for index in (*range(1, 302), 0)]
    assert filtered == ["B0"]
