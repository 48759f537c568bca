"""Searches of sky maps and of wide circles."""

import numpy as np
import pytest
from astropy.table import Table

import grbray
from grbray.simulation.archive import Burst, write_archive
from grbray.simulation.demo import DEMO_START, live_times, visible_position
from grbray.sky.directions import cone_solid_angle, separations, unit_vectors
from grbray.sky.healpix import SkyMap
from grbray.sky.prior import spread_about
from grbray.sky.time import Instant
from grbray.triggers.skymaps import load_skymap

QUIET, LOUD = live_times(DEMO_START + 5 * 3600, DEMO_START + 9 * 3600, 2)
PLACE = visible_position(LOUD)
SPIN_AXIS = 335.5, -10.2  # never in view


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    folder = tmp_path_factory.mktemp("archive")
    write_archive(folder, DEMO_START, DEMO_START + 10 * 3600, bursts=[Burst(LOUD, *PLACE, 1e-3)])
    return folder


def two_islands(path, time, place):
    points = np.vstack([spread_about(unit_vectors(*one), 10, 400) for one in (place, SPIN_AXIS)])
    path.write_bytes(SkyMap.of_points(points, np.repeat([0.6, 0.4], 400), 0.886).to_fits(Instant(time)))
    return path


def test_a_map_gets_a_limit_wherever_it_came_into_view_and_only_there(archive, tmp_path):
    place = visible_position(QUIET)
    (row,) = grbray.search(two_islands(tmp_path / "map.fits", QUIET, place), archive, tmp_path / "out")
    assert (row["status"], row["sigma"] < 3) == ("ok", True)
    assert 0.45 < row["prior_covered"] <= 0.61
    limits = Table.read(tmp_path / "out" / "skymaps" / "row0-limits.fits")
    offsets = separations(unit_vectors(limits["ra"], limits["dec"]), unit_vectors(*place))
    assert list(limits["flux_ul"].mask) == list(offsets > 20)
    assert limits["probability"][offsets < 20].sum() == pytest.approx(0.6, abs=0.02)
    nearest = limits[offsets.argmin()]
    (alone,) = grbray.search(
        archive=archive, time=QUIET, ra=nearest["ra"], dec=nearest["dec"], window="0:4096"
    )
    assert nearest["first_in_view"] == pytest.approx(alone["first_in_view"], abs=8)
    assert nearest["fluence_ul"] == pytest.approx(alone["fluence_ul"], rel=0.2)
    coverage = Table.read(tmp_path / "out" / "coverage.ecsv")
    assert np.all(np.diff(coverage["prior_seen"]) > 0)
    assert coverage["prior_seen"][-1] == pytest.approx(0.6, abs=0.03)


def test_a_burst_in_a_map_gets_a_posterior_about_its_place(archive, tmp_path):
    (row,) = grbray.search(
        two_islands(tmp_path / "map.fits", QUIET, PLACE), archive, tmp_path / "out", time=LOUD
    )
    assert (row["status"], row["sigma"] > 5) == ("ok", True)
    posterior = load_skymap(str(tmp_path / "out" / "skymaps" / "row0-posterior.fits"))
    assert separations(posterior.best_direction, unit_vectors(*PLACE)) < 1.5 * row["best_radius"]
    circle = spread_about(unit_vectors(row["best_ra"], row["best_dec"]), row["best_radius"], 2000)
    enclosed = posterior.density_at(circle).mean() * cone_solid_angle(row["best_radius"])
    assert enclosed == pytest.approx(0.9, abs=0.03)


def test_the_whole_sky_is_searched_and_its_trials_counted(archive):
    point, whole = (
        grbray.search(
            archive=archive, time=LOUD, ra=PLACE[0], dec=PLACE[1], error_radius=error, window="0:200"
        )[0]
        for error in (0, 180)
    )
    assert (whole["status"], whole["search_radius"] > 175) == ("ok", True)
    assert 5 < point["score"] - whole["score"] < 15
    assert separations(*(unit_vectors(row["best_ra"], row["best_dec"]) for row in (point, whole))) < 0.2


@pytest.mark.parametrize("number", range(5))
def test_each_published_map_can_be_searched(reference, archive, number):
    path = sorted((reference / "skymaps").iterdir())[number]
    (row,) = grbray.search(path, archive, time=QUIET)
    assert row["status"] in ("ok", "no_exposure")
    assert row["status"] == "no_exposure" or (row["sigma"] < 3 and 0 < row["prior_covered"] <= 1)
