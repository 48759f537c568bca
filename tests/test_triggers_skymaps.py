"""Sky maps: made-up Gaussians in every HEALPix layout, and the missions' own."""

import base64
import io
import json

import astropy.units as u
import numpy as np
import pytest
from astropy.coordinates import FK5, Galactic, SkyCoord
from astropy.io import fits
from astropy.table import QTable, Table
from astropy_healpix import HEALPix, level_to_nside, nside_to_pixel_area, uniq_to_level_ipix
from hypothesis import given
from hypothesis import strategies as st

from grbray.errors import GrbrayError
from grbray.sky.directions import separations, unit_vectors
from grbray.sky.healpix import SkyMap
from grbray.sky.prior import SkyPrior
from grbray.sky.time import Instant
from grbray.triggers.read import given_triggers, read_triggers
from grbray.triggers.skymaps import load_skymap

TIME = "2019-01-02T03:04:05.600"
CENTRE, SIGMA, NSIDE = (359.0, -40.0), 4.0, 64
RADIUS_90 = SIGMA * np.sqrt(2 * np.log(10))


def gaussian(order="nested", frame=FK5):
    pixels = HEALPix(NSIDE, order, frame()).healpix_to_skycoord(np.arange(12 * NSIDE**2))
    weights = np.exp(-0.5 * (pixels.separation(SkyCoord(*CENTRE, unit="deg")).deg / SIGMA) ** 2)
    return weights / weights.sum()


def as_fits(columns, **keywords):
    header = {"PIXTYPE": "HEALPIX", "ORDERING": "NESTED", "COORDSYS": "C", "DATE-OBS": TIME} | keywords
    table = Table(columns, meta={key: value for key, value in header.items() if value is not None})
    table.write(content := io.BytesIO(), format="fits")
    return content.getvalue()


def alert(content, name="S190102a", **fields):
    event = {"time": TIME + "Z", "skymap": base64.b64encode(content).decode()}
    return {"alert_type": "INITIAL", "superevent_id": name, "event": event} | fields


NESTED = gaussian()
CORE = np.flatnonzero(NESTED > 1e-8)
FLAT = as_fits({"PROB": NESTED})
LAYOUTS = {
    "nested": FLAT,
    "ring in rows": as_fits({"T": gaussian("ring").reshape(-1, 1024).astype("f4")}, ORDERING="RING"),
    "galactic": as_fits({"PROBABILITY": 7 * gaussian("ring", Galactic)}, ORDERING="RING", COORDSYS="G"),
    "unseen": as_fits({"PROB": np.where(NESTED > 1e-8, NESTED, -1.6375e30)}),
    "listed": as_fits({"PIXEL": CORE, "PROB": NESTED[CORE]}, NSIDE=NSIDE),
    "multi-order": as_fits(
        {"UNIQ": 4 * NSIDE**2 + CORE[::-1], "PROBDENSITY": NESTED[CORE[::-1]]}, ORDERING="NUNIQ"
    ),
    "unsigned": as_fits({"UNIQ": np.uint64(4 * NSIDE**2 + CORE), "PROB": NESTED[CORE]}, ORDERING="NUNIQ"),
    "mjd": as_fits({"PROB": NESTED}, **{"DATE-OBS": None, "MJD-OBS": Instant.parse(TIME).mjd}),
    "alert": json.dumps(alert(FLAT)).encode(),
    "notice": json.dumps({"trigger_time": TIME, "healpix_file": alert(FLAT)["event"]["skymap"]}).encode(),
}


@pytest.fixture
def saved(tmp_path):
    def save(content, name="map.fits"):
        (tmp_path / name).write_bytes(content)
        return tmp_path / name

    return save


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_gaussian_in_every_layout(saved, layout):
    (row,) = read_triggers(saved(LAYOUTS[layout])).table
    centre = unit_vectors(*CENTRE)
    assert (row["trigger_time"], row["error_containment"]) == (TIME, 0.9)
    assert row["error_radius"] == pytest.approx(RADIUS_90, rel=0.01)
    assert separations(unit_vectors(row["ra"], row["dec"]), centre) < 0.8
    sky = load_skymap(row["skymap"])
    assert sky.density_at(centre) == pytest.approx(1 / (2 * np.pi * np.radians(SIGMA) ** 2), rel=0.03)
    assert sky.density_at(-centre) < 1e-5
    for spacing in (0.3, 2):
        prior = sky.prior(spacing, 0.9)
        assert spacing / 2 < prior.spacing <= spacing
        assert len(prior.weights) * prior.spacing**2 == pytest.approx(np.pi * RADIUS_90**2, rel=0.04)
        mean = prior.weights @ prior.directions
        assert separations(mean / np.linalg.norm(mean), centre) < 0.1


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (as_fits({"PROB": NESTED}, **{"DATE-OBS": "2019-01-02"}), "--time"),
        (as_fits({"PROB": NESTED}, **{"MJD-OBS": 50000.5}), "but MJD-OBS"),
        (as_fits({"PROB": NESTED}, COORDSYS="E"), "COORDSYS is E"),
        (as_fits({"PROB": NESTED}, EQUINOX=1950.0), "equinox B1950"),
        (as_fits({"PROB": NESTED}, ORDERING=None), "ORDERING"),
        (as_fits({"PROB": NESTED}, NSIDE=32), "NSIDE 32"),
        (as_fits({"PIXEL": [1], "PROB": [1.0]}, NSIDE=2**20), "up to 4096"),
        (as_fits({"PROB": -NESTED}), "negative"),
        (as_fits({"PROB": 0 * NESTED}), "no probability"),
        (as_fits({"COUNTS": 50 * NESTED}), "adds up to 50"),
        (as_fits({"UNIQ": [4, 16], "PROBDENSITY": [1.0, 1.0]}), "overlap"),
        (FLAT[:100_000], "cut short"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_unusable_map_is_refused(saved, content, cause):
    with pytest.raises(GrbrayError, match=f"map.fits: .*{cause}"):
        read_triggers(saved(content))


@pytest.mark.parametrize(
    ("keywords", "earliest", "uncertainty"),
    [
        ({"TELESCOP": "GLAST", "INSTRUME": "GBM", "TRIGTIME": 568091170}, "03:06:05", 0),
        ({"DATE-OBS": "2019-01-02T03:04"}, "03:04:00", 60),
        ({"DATE-OBS": None, "MJD-OBS": "58485.13"}, "03:00:00", 864),
        ({"DATE-OBS": "2019-01-02T03:04:05", "MJD-OBS": 58485.13}, "03:04:05", 0),
    ],
)
def test_a_map_is_timed_by_its_best_keyword(saved, keywords, earliest, uncertainty):
    (row,) = read_triggers(saved(as_fits({"PROB": NESTED}, **keywords))).table
    assert (row["trigger_time"], row["time_uncertainty"]) == (f"2019-01-02T{earliest}.000", uncertainty)


def test_a_given_time_is_for_one_map(saved, cli, tmp_path):
    path, other = saved(FLAT), saved(FLAT, "other.fits")
    assert given_triggers([path], "2020-01-01T00:00:01", None, None).table["trigger_time"][0][:4] == "2020"
    for files in ([path, other], [saved(f"time,ra,dec\n{TIME},1,2".encode(), "t.csv")]):
        assert cli("triggers", *files, "--time", TIME, "--out", tmp_path / "out.csv")[0] == 2
    assert cli("triggers", path, "--out", tmp_path / "out.csv")[0] == 0
    assert list(read_triggers(tmp_path / "out.csv").table["skymap"]) == [str(path)]


def test_alerts_update_and_retract(saved):
    whole_sky = as_fits({"PROB": np.ones(12)})
    alerts = [
        alert(FLAT, time_created="2019-01-02T04:00:00Z"),
        alert(whole_sky, time_created="2019-01-02T05:00:00Z"),
        alert(FLAT, "MS190102b"),
        alert(FLAT, "S190102c"),
        {"superevent_id": "S190102c", "alert_type": "RETRACTION", "event": None},
    ]
    found = read_triggers(saved(json.dumps(alerts).encode(), "alerts.json"))
    (row,) = found.table
    assert (row["name"], row["error_radius"]) == ("S190102a", pytest.approx(143.13, abs=0.01))
    assert load_skymap(row["skymap"]).credible_area(1) == pytest.approx(41252.96)
    assert sorted(found.rejected["reason"]) == ["retracted", "retraction", "test notice"]


@given(st.floats(0, 360), st.floats(-90, 90), st.floats(0.3, 30))
def test_a_written_map_holds_the_points_it_was_made_from(ra, dec, radius):
    prior = SkyPrior.circle(ra, dec, radius, 0.9, resolution=0.1)
    content = SkyMap.of_points(prior.directions, prior.weights, prior.spacing).to_fits(Instant.parse(TIME))
    table = QTable.read(io.BytesIO(content))
    levels, pixels = uniq_to_level_ipix(table["UNIQ"])
    areas = nside_to_pixel_area(level_to_nside(levels))
    shares = (table["PROBDENSITY"] * areas).to_value(u.one)
    assert (areas.sum().value, shares.sum()) == pytest.approx((4 * np.pi, 1))
    assert (table.meta["ORDERING"], table.meta["DATE-OBS"]) == ("NUNIQ", TIME)
    cells = HEALPix(level_to_nside(levels.max()), "nested", FK5()).healpix_to_skycoord(pixels[shares > 0])
    inside = cells.separation(SkyCoord(ra, dec, unit="deg")).deg < radius
    assert shares[shares > 0][inside].sum() == pytest.approx(0.9, abs=0.025)


@pytest.mark.parametrize(
    ("file", "time", "source", "area"),
    [
        # The areas in which LIGO and Virgo published them.
        ("GW170817_skymap.fits.gz", "2017-08-17T12:41:04.429", (197.4504, -23.3815), 16),
        ("GW190814_PublicationSamples.multiorder.fits", "2019-08-14T21:10:38.991", None, 18.5),
        ("glg_healpix_all_bn231012231.fit", "2023-10-12T05:32:20.556", (29.61, 19.72), None),
        ("S230528ay-preliminary.json", "2023-05-28T11:10:53.670", None, None),
    ],
)
def test_the_missions_maps(reference, file, time, source, area):
    (row,) = read_triggers(reference / "skymaps" / file).table
    sky = load_skymap(row["skymap"])
    assert row["trigger_time"] == time
    if area:
        assert sky.credible_area(0.9) == pytest.approx(area, abs=0.5)
    if source:
        prior = sky.prior(0.25, 0.9)
        assert separations(prior.directions, unit_vectors(*source)).min() < 0.25


@pytest.mark.slow
def test_the_ipn_map_against_its_pixels(reference):
    path = reference / "skymaps" / "GRB20120612_T59382_IPN_map_hpx.fits.gz"
    pixels = fits.getdata(path)["PROBABILITY"].ravel()
    filled = np.flatnonzero(pixels > pixels.max() / 100)
    sky = load_skymap(read_triggers(path, time="2012-06-12T16:29:42").table["skymap"][0])
    grid = HEALPix(2048, "ring")
    density = sky.density_at(np.transpose(grid.healpix_to_xyz(filled)))
    assert density * grid.pixel_area.value == pytest.approx(pixels[filled] / pixels.sum(), rel=1e-4)


@pytest.mark.parametrize(("origin", "rows"), [({"ORIGIN": "LIGO/Virgo"}, 2), ({"TELESCOP": "IPN"}, 1)])
def test_a_burst_merges_with_its_own_map_but_not_with_a_waves(saved, origin, rows):
    burst = Table([{"time": TIME, "ra": CENTRE[0], "dec": CENTRE[1], "error": 0.1}])
    assert len(read_triggers([saved(as_fits({"PROB": NESTED}, **origin)), burst]).table) == rows
