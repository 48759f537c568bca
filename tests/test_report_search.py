"""The report of a search: what its page, circulars, LaTeX table and figures say."""

import html
import json
import re
import shutil
import subprocess
from dataclasses import replace

import numpy as np
import pytest
from astropy.coordinates import SkyCoord
from astropy.wcs import WCS
from hypothesis import example, given
from hypothesis import strategies as st
from matplotlib.figure import Figure
from PIL import Image

from grbray.analysis.result import Status
from grbray.report import formats, search_report
from grbray.report.control_figure import stated_against_observed
from grbray.report.detection_figures import light_curve, sky_map
from grbray.report.figures import drawable
from grbray.report.sky_patch import SkyPatch
from grbray.report.verdict import STATUS_MEANINGS
from tests.report_samples import AWKWARD, NO_DATA, SKY, report, results_of, scored


def table_of(page):
    """The table of all triggers, as a dictionary of cell texts for each row."""
    table = page.split('id="all-triggers"')[1].split("</table>")[0]
    titles = re.findall(r"<button>(.*?)</button>", table)
    cells = [html.unescape(re.sub("<.*?>", "", cell)) for cell in re.findall(r"<td.*?</td>", table)]
    return [dict(zip(titles, row, strict=True)) for row in np.reshape(cells, (-1, len(titles))).tolist()]


def circulars(folder):
    return [" ".join(text.split()) for text in (folder / "circulars.txt").read_text().split("=" * 78) if text]


@pytest.fixture
def undrawn(monkeypatch):
    monkeypatch.setattr(search_report, "MOST_DRAWN", 0)


@pytest.fixture(scope="module")
def mixed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    (folder / "skymaps").mkdir()
    for name in ("results.ecsv", "windows.ecsv", "skymaps/row1-posterior.fits", "skymaps/row3-limits.fits"):
        (folder / name).touch()
    records = [
        NO_DATA,
        scored(7.9975, sigma_is_lower_bound=True),
        scored(4.0, status=Status.POSITION_EXCLUDED, note="its error excludes it"),
        scored(2.999, SKY),
    ]
    return folder, report(
        folder,
        records,
        [("list.csv", "<b>lost", "no position")],
        results_of([scored(0.5), NO_DATA]),
        simulated=True,
        name=["unseen", AWKWARD, AWKWARD, "faint"],
        skymap=["", "", "", "map.fits"],
    )


def test_bounds_limits_and_missing_values_are_shown_as_such_with_scored_rows_first(mixed):
    bright, excluded, faint, unseen = table_of(mixed[1])
    assert (bright["Significance"], bright["Flux or limit"]) == ("≥ 7.99", "(2.00 ± 0.50)e-4")
    assert bright["p-value"] == "≤ 6.4e-16" and bright["q-value"].startswith("≤")
    assert (excluded["Significance"], excluded["Status"]) == ("4.00", "position_excluded")
    assert (faint["Significance"], faint["Flux or limit"]) == ("2.99", "< 3.3e-4")
    assert (faint["Interval"], faint["Covered"], faint["Photons"]) == ("67.1 to 189.2", "56%", "3")
    assert {unseen[title] for title in ("Significance", "q-value", "Photons", "Flux or limit")} == {"—"}
    assert "<b>2 detections</b>" in mixed[1] and "0.004 expected by chance" in mixed[1]
    assert set(STATUS_MEANINGS) == set(Status)


def test_names_stay_text_and_equal_names_keep_their_own_figures(mixed):
    folder, page = mixed
    assert table_of(page)[0]["Name"] == AWKWARD
    assert page.count("<script") == 2 and "&lt;b&gt;lost" in page and "&lt;in&gt;.csv" in page
    stems = [f"row{row}-x-script-x-{kind}" for row in (1, 2) for kind in ("sky", "arrivals")]
    expected = {
        f"{stem}.{kind}" for stem in [*stems, "controls", "row3-faint-limits"] for kind in ("png", "pdf")
    }
    assert {path.name for path in (folder / "figures").iterdir()} == expected
    assert drawable("$é源\n") == r"\$é\u6e90\n"


def test_the_page_links_every_file_and_needs_none(mixed):
    folder, page = mixed
    files = {path.relative_to(folder).as_posix() for path in folder.rglob("*.*")} - {"report.html"}
    assert set(re.findall(r'href="(?!#|data:)(.*?)"', page)) == files
    assert [source[:5] for source in re.findall(r'src="(.*?)"', page)] == ["data:"] * 6


def test_figures_carry_their_provenance(mixed):
    folder, page = mixed
    record = json.loads(Image.open(folder / "figures" / "row1-x-script-x-sky.png").info["Description"])
    assert record["trigger"]["name"] == AWKWARD and record["configuration"]["seed"] == 7
    pdf = (folder / "figures" / "controls.pdf").read_bytes()
    assert "0123abcd" in page and b"0123abcd" in pdf and b"/Type3" not in pdf


def test_simulated_data_is_labelled_everywhere(mixed):
    folder, page = mixed
    assert "<b>Simulated data.</b>" in page and "Simulated data." in (folder / "results.tex").read_text()
    assert ["SIMULATED DATA" in circular for circular in circulars(folder)] == [True] * 3
    for figure in (folder / "figures").glob("*.png"):
        corner = np.asarray(Image.open(figure).convert("RGB"), int)[:40, -200:]
        assert (corner[..., 0] - corner[..., 2] > 100).any()  # the red label


def test_a_detections_circular_counts_photons_about_the_position_that_it_quotes(mixed):
    bright = circulars(mixed[0])[0]
    for text in (
        "AGILE-GRID candidate counterpart",
        ">= 7.99 sigma",
        "220.30, -27.10 deg, with a 90% radius of 0.8",
        "the best position was on average 32 deg off axis. In that interval we count 3 photons within 7 deg",
        "assumed photon index of 2.1, and from 67.1 to 189.2 s, the mean flux is 2.00e-4",
        "photon index of 1.90 +/- 0.30, and with it a flux of (1.90 +/- 0.50)e-4",
        "The most energetic, of 2000 MeV, came at 90 s",
    ):
        assert text in bright


def test_an_excluded_position_is_never_called_a_counterpart(mixed):
    folder, page = mixed
    assert "counterpart" not in circulars(folder)[1] and "excludes it" in circulars(folder)[1]
    assert "counterpart" not in page.split('id="row2"')[1].split("</section>")[0]
    assert "1 detection cannot be the trigger's burst" in page
    assert "(a) An excess where the trigger's error rules it out" in (folder / "results.tex").read_text()


def test_an_excess_out_of_view_has_limits_but_no_flux_and_is_no_counterpart(tmp_path, undrawn):
    unmeasured = dict.fromkeys(("flux", "flux_err", "flux_lo", "flux_hi", "fluence", "fluence_err"))
    page = report(tmp_path, [scored(8, status=Status.OUT_OF_VIEW, note="outside", n_near=0, **unmeasured)])
    (circular,) = circulars(tmp_path)
    assert "excess outside the field of view" in circular and "upper limits are 3.3e-4" in circular
    assert "counterpart" not in circular and "0 photons" not in circular
    assert table_of(page)[0]["Flux or limit"] == "< 3.3e-4"
    table = (tmp_path / "results.tex").read_text()
    assert "$<$ 33 " in table and "may be the Earth's limb." in table


def test_a_non_detections_circular_says_what_was_seen_and_what_its_limit_holds_for(tmp_path, mixed):
    page = report(tmp_path, [scored(1.0, status=Status.NO_BACKGROUND, note="too little data", covered=120.0)])
    (circular,) = circulars(tmp_path)
    for text in (
        "AGILE-GRID upper limit",
        "At T0 the position was out of view, 102 deg off axis",
        "in view from 55 to 200, 504 to 648",
        "We tested 1 window: 0 to 200 s. 1 more had no exposure. The data cover only 120 s",
        "no significant excess: 1.00 sigma",
        "3 photons within 7 deg of it, where the background would give 0.25",
        "from 67.1 to 189.2 s, the 95% upper limits are 3.3e-4 ph/cm^2/s on the mean flux and 4.0e-5 erg",
        "They hold for 56% of the localisation",
        "Caution (no background): too little data.",
    ):
        assert text in circular
    assert "q-value" not in circular and "SIMULATED" not in page and "Simulated" not in page
    assert (
        html.unescape(re.search("<pre>(.*)</pre>", page, re.S)[1]) == (tmp_path / "circulars.txt").read_text()
    )
    assert "over its sky map" in circulars(mixed[0])[2] and "less than half" in circulars(mixed[0])[2]


def test_the_instrument_band_and_index_come_from_the_results(tmp_path, undrawn):
    record = scored(
        6, instrument="Fermi-LAT", detector="likelihood", photon_index=1.9, nearby_sources="3C 279"
    )
    page = report(tmp_path, [replace(record, windows=[])], band=(100, 100_000))
    (circular,), table = circulars(tmp_path), (tmp_path / "results.tex").read_text()
    for text in (page, circular, table):
        assert "Fermi-LAT" in text and "100 MeV to 100 GeV" in text and "AGILE" not in text
    assert "a fitted photon index of 1.90 +/- 0.30" in circular and "3C 279" in circular
    assert "0123abcd" not in circular and r"1.90 $\pm$ 0.30" in table


@pytest.mark.parametrize(("containment", "shown"), [(0.68, "68%"), (0.9973, "99.73%"), (0.99994, "99.994%")])
def test_an_errors_containment_is_quoted_as_given(tmp_path, containment, shown):
    page = report(tmp_path, [scored(1)], error_containment=[containment])
    assert f"a {shown} error radius" in circulars(tmp_path)[0] and f"0.5° ({shown})" in page


def test_a_position_without_an_error_has_no_containment_in_its_circular(tmp_path):
    report(tmp_path, [scored(1)], error_radius=[0.0])
    assert "-27.0000 deg with no error radius." in circulars(tmp_path)[0]


def test_a_circular_gives_the_band_of_its_fluxes_and_not_of_the_photons_searched(tmp_path, undrawn):
    """A LAT file may have been cut to a part of the band."""
    report(tmp_path, [scored(1), scored(5)], band=(100, 100_000))
    for circular in circulars(tmp_path):
        search, flux = circular.split("For a power law")
        assert "100 GeV" not in search and "both for 100 MeV to 100 GeV" in flux


def test_a_circular_holds_no_control_characters(tmp_path, undrawn):
    text = "a\x1b[2J\x07\nb"
    report(tmp_path, [scored(5, note=text, nearby_sources=text)], name=[text])
    assert all(line.isprintable() for line in (tmp_path / "circulars.txt").read_text().split("\n"))


def test_a_position_is_never_shown_at_360_degrees_or_minus_zero():
    assert formats.position(359.999, -0.001, 1.0) == "0.00, +0.00"


def test_the_journal_table_has_measurements_and_limits_in_one_unit(mixed):
    table = (mixed[0] / "results.tex").read_text()
    assert r"$>$ 7.99 & 67.1 to 189.2 & 56\% & 20.0 $\pm$ 5.0 & 3.00 $\pm$ 0.70 & 2.1" in table
    assert r"faint & 2018-02-22 18:24:37 & 2.99 & 67.1 to 189.2 & 56\% & $<$ 33 & $<$ 4.0 & 2.1" in table
    assert table.count("10^{-5}") == 2 and "unseen" not in table


def test_the_journal_table_gives_the_very_time_that_its_intervals_count_from(tmp_path):
    report(tmp_path, [scored(1)], trigger_time=["2008-09-16T00:12:45.614"])
    assert "& 2008-09-16 00:12:45.614 &" in (tmp_path / "results.tex").read_text()


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_a_long_journal_table_compiles_and_fits_its_pages(tmp_path, undrawn):
    names = ["#1 50%_$é", *["GRB 080916C"] * 99]
    times = ["2008-09-16T00:12:45.614"] * 100
    report(tmp_path, [scored(9, photon_index=1.9)] + [scored(1)] * 99, name=names, trigger_time=times)
    (tmp_path / "paper.tex").write_text(
        r"\documentclass[twocolumn]{article}\textwidth=184mm\begin{document}\input{results}\end{document}"
    )
    command = ["pdflatex", "-halt-on-error", "-no-shell-escape", "paper"]
    log = subprocess.run(command, cwd=tmp_path, check=True, capture_output=True, text=True).stdout
    assert "(3 pages" in log and "Overfull" not in log and "too large" not in log


@pytest.mark.parametrize(
    ("records", "headline"),
    [([], "Nothing could be tested"), ([NO_DATA], "Nothing could be tested"), ([scored(1)], "0 detections")],
)
def test_a_search_without_detections_leaves_no_earlier_figure(tmp_path, records, headline):
    (tmp_path / "figures").mkdir()
    for name in ("row0-GRB-1-sky.pdf", "mine.pdf"):
        (tmp_path / "figures" / name).touch()
    page = report(tmp_path, records, controls=results_of([NO_DATA]))
    assert headline in page.split("<nav>")[0] and len(table_of(page)) == len(records)
    assert [path.name for path in (tmp_path / "figures").iterdir()] == ["mine.pdf"]


@given(st.floats(0, 1))
@example(0.9999999999999998)
def test_a_share_is_never_overstated(share):
    shown = formats.share(share)
    assert share < 0.01 if shown == "under 1%" else -1e-5 < 100 * share - int(shown[:-1]) < 1


@given(st.floats(-3e5, 3e5), st.floats(1e-3, 2e5))
def test_an_interval_keeps_its_length(start, length):
    shown_start, shown_stop = map(float, formats.interval(start, start + length).split(" to "))
    assert shown_stop - shown_start == pytest.approx(length, rel=0.011)


@given(st.floats(0, 360), st.floats(-89.9, 89.9), st.floats(0.01, 40))
@example(0.1, 0.0, 2.0)
@example(120.0, -88.0, 5.0)
@example(0.0, 89.890625, 2.0)
def test_a_sky_maps_labels_are_astropys_coordinates(ra, dec, half_width):
    frame = WCS({"CTYPE1": "RA---ARC", "CTYPE2": "DEC--ARC", "CRVAL1": ra, "CRVAL2": dec})
    axes = Figure().subplots()
    SkyPatch(ra, dec, half_width).frame(axes)
    for number, axis in enumerate((axes.xaxis, axes.yaxis)):
        assert axis.get_ticklabels()
        for place, label in zip(axis.get_ticklocs(), axis.get_ticklabels(), strict=True):
            point = [(place, -half_width), (half_width, place)][number]
            true = [float(value) for value in frame.wcs_pix2world(*point, 1)]
            stated = [*true[:number], float(label.get_text()[:-1].replace("−", "-")), *true[number + 1 :]]
            error = SkyCoord(*true, unit="deg").separation(SkyCoord(*stated, unit="deg")).deg
            assert error < 0.01 * half_width
    assert axes.xaxis_inverted()


@pytest.mark.parametrize("radius", [0.03, 0.8])
def test_a_sky_map_zooms_to_the_error_region(radius):
    record = scored(5, best_radius=radius)
    (row,) = formats.rows_of(results_of([record]))
    axes = sky_map(row, record.details).axes[0]
    assert 4 * radius < axes.get_ylim()[1] < 16 * radius
    lines = {line.get_label(): line.get_xydata() for line in axes.lines}
    best, photon = SkyCoord(220.3, -27.1, unit="deg"), SkyCoord(217.0, -30.0, unit="deg")
    bearing = best.position_angle(photon).rad
    expected = best.separation(photon).deg * np.array([np.sin(bearing), np.cos(bearing)])
    assert lines["other photons"][0] == pytest.approx(expected)
    assert np.hypot(*lines[f"our 90% region, {radius}°"].T) == pytest.approx(radius)


def test_a_light_curve_shows_its_blocks_in_the_unit_of_its_label():
    record = scored(5)
    (row,) = formats.rows_of(results_of([record]))
    fluxes, arrivals = light_curve(row, record.details).axes
    assert fluxes.get_ylabel() == "Flux (1e−4 ph/cm²/s)" and fluxes.get_xlim() == arrivals.get_xlim()
    assert fluxes.lines[0].get_xydata()[:2] == pytest.approx(np.array([[55, 2], [100, 2]]))
    assert arrivals.lines[-1].get_xydata().tolist() == [[70, 0.12], [90, 2]]


def test_the_band_holds_exact_p_values_and_not_overstated_ones():
    def share_inside(p_values):
        axes = stated_against_observed(p_values).axes[0]
        return axes.collections[0].get_paths()[0].contains_points(axes.lines[-1].get_xydata()).mean()

    uniform = np.random.default_rng(0).random(2000)
    assert share_inside(uniform) > 0.85
    assert share_inside(uniform / 2) < 0.1
