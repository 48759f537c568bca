import gzip
import shutil

import numpy as np
import pytest
from astropy.io import fits
from astropy.wcs import WCS
from scipy.integrate import cumulative_trapezoid

from grbray.archive import Archive
from grbray.errors import GrbrayError
from grbray.instruments.agile.response import load_response
from grbray.instruments.lat.built_in import built_in
from grbray.instruments.lat.caldb import read_caldb
from grbray.instruments.lat.cuts import CONVERSIONS, Cuts
from grbray.instruments.lat.response import channel_response, response_identity
from grbray.sky.directions import separations, unit_vectors
from grbray.sky.exposure import AngularLaw

CLASSES = ("SOURCE", "TRANSIENT010E", "TRANSIENT020")
RADII = np.append(0, np.geomspace(1e-3, 90, 600))


@pytest.fixture(scope="module")
def caldb(reference):
    return str(reference / "lat" / "caldb")


def containment(density, share, radii=RADII):
    enclosed = cumulative_trapezoid(density * radii, radii)
    return np.apply_along_axis(lambda row: np.interp(share, row / row[-1], radii[1:]), -1, enclosed)


@pytest.mark.parametrize(
    ("conversion", "energy", "area", "radii"),
    [
        ("FRONT", 1e2, 1478, (3.81, 8.88)),
        ("FRONT", 1e3, 4007, (0.508, 1.61)),
        ("FRONT", 1e4, 4597, (0.104, 0.366)),
        ("BACK", 1e2, 1127, (6.58, 14.05)),
        ("BACK", 1e4, 3389, (0.194, 0.818)),
    ],
)
def test_the_built_in_response_has_values_computed_apart_from_the_caldb(conversion, energy, area, radii):
    irf, at = built_in().irf("SOURCE", conversion), (np.array([0.85]), np.array([energy]))
    assert irf.area(*at).item() == pytest.approx(area, rel=0.02)
    found = [containment(irf.psf(*at, RADII), share).item() for share in (0.68, 0.95)]
    assert found == pytest.approx(radii, rel=0.05)


@pytest.mark.parametrize("event_class", CLASSES)
def test_the_fitted_area_is_within_2_percent(caldb, event_class):
    """Over quarters of a decade, since single cells of the official table scatter by more."""
    grid = read_caldb(caldb).irf(event_class, "FRONT").aeff
    cosines, energies = grid.cosines[grid.cosines > 0.425], 10 ** (2 + (np.arange(48) + 0.5) / 16)
    fitted, official = (
        sum(source.irf(event_class, one).area(cosines, energies) for one in CONVERSIONS)
        .reshape(-1, 12, 4)
        .sum(-1)
        for source in (built_in(), read_caldb(caldb))
    )
    np.testing.assert_allclose(fitted, official, rtol=0.02)


@pytest.mark.parametrize("conversion", CONVERSIONS)
@pytest.mark.parametrize("event_class", CLASSES)
def test_the_fitted_containment_radii_are_within_5_percent(caldb, event_class, conversion):
    at = np.arange(0.45, 1, 0.1), np.logspace(2, 5, 25)
    fitted, official = (
        one.irf(event_class, conversion).psf(*at, RADII) for one in (built_in(), read_caldb(caldb))
    )
    for share in (0.68, 0.95):
        np.testing.assert_allclose(containment(fitted, share), containment(official, share), rtol=0.05)


@pytest.mark.parametrize("event_class", CLASSES)
def test_a_spectrum_gives_the_same_counts_with_either_response(caldb, event_class):
    fitted, official = (channel_response(Cuts(classes=(event_class,)), irf) for irf in (None, caldb))
    assert (len(fitted.areas), official.name) == (30, f"P8R3_{event_class}_V3")
    for index in fitted.indices:
        np.testing.assert_allclose(fitted.area(index).sum(0), official.area(index).sum(0), rtol=0.015)


@pytest.mark.parametrize("event_class", CLASSES)
def test_each_channels_psf_is_the_same_with_either_response_at_every_angle(caldb, event_class):
    responses = [channel_response(Cuts(classes=(event_class,)), irf) for irf in (None, caldb)]
    for share in (0.68, 0.95):
        fitted, official = (containment(one.psf, share, one.psf_radii) for one in responses)
        np.testing.assert_allclose(fitted[:, :-1], official[:, :-1], rtol=0.03)
        np.testing.assert_allclose(fitted[:, -1], official[:, -1], rtol=0.055)


def test_the_energy_resolution_is_the_published_one(caldb):
    """The FSSC gives about 20% at 100 MeV, and under 10% from 1 to 100 GeV."""
    ratios = np.linspace(0.3, 2, 500)
    for source in (built_in(), read_caldb(caldb)):
        for energy, (least, most) in {1e2: (0.17, 0.23), 3e3: (0.05, 0.1), 1e5: (0.05, 0.1)}.items():
            below = source.irf("SOURCE", "FRONT").recorded_below(
                np.array([0.85]), np.array([energy]), ratios * energy
            )
            low, high = np.interp([0.16, 0.84], below[0, 0], ratios)
            assert least < (high - low) / 2 < most
            assert low < 1 < high


def test_each_channel_has_the_psf_of_its_energies_and_type():
    response = channel_response(Cuts(classes=("SOURCE",)), dispersion=False)
    centres = np.sqrt(response.energy_edges[1:] * response.energy_edges[:-1])
    for number, conversion in enumerate(CONVERSIONS):
        own = (
            built_in().irf("SOURCE", conversion).psf(np.cos(np.radians(response.psf_angles)), centres, RADII)
        )
        channels = response.psf[15 * number : 15 * (number + 1)]
        np.testing.assert_allclose(
            containment(channels, 0.68, response.psf_radii).T, containment(own, 0.68), rtol=0.07
        )


@pytest.mark.parametrize("official", [False, True])
def test_the_exposure_is_that_of_gtexpmap_above_800_mev(reference, caldb, official):
    """The official map is made of flat cells with steps of up to 7%, so the central 3° are averaged."""
    archive = Archive(reference / "lat" / "3c279")
    observation = archive.observe(*archive.extent())
    pointing, selection = observation.pointing, observation.selection
    with fits.open(reference / "lat" / "official" / "3C279-expmap-outref.fits") as hdus:
        energies, frame = hdus["ENERGIES"].data["Energy"], WCS(hdus[0].header, naxis=2, fix=False)
        rows, columns = np.mgrid[0:200:3, 0:200:3].reshape(2, -1)
        directions = unit_vectors(*frame.pixel_to_world_values(columns, rows))
        near = separations(directions, selection.cone.axis) < 3
        expected = hdus[0].data[:, rows[near], columns[near]].mean(axis=1)
    irfs = [(read_caldb(caldb) if official else built_in()).irf("SOURCE", one) for one in CONVERSIONS]
    law = AngularLaw.of(
        selection.max_off_axis,
        selection.min_earth_angle,
        lambda angle: sum(irf.area(np.cos(np.radians(angle)), energies) for irf in irfs).T,
    )
    edges = np.arange(pointing.start[0], pointing.stop[-1] + 5, 5)
    history, planes = pointing.sampled(edges[:-1], edges[1:]), np.flatnonzero(energies > 800)
    exposures = [law.sums(directions[near], history, np.full(near.sum(), plane)).mean() for plane in planes]
    np.testing.assert_allclose(exposures, expected[planes], rtol=0.02)


def test_the_caldb_is_found_below_a_folder_and_gzipped(caldb, reference, tmp_path):
    for kind in ("aeff", "psf", "edisp"):
        name = f"{kind}_P8R3_SOURCE_V3_FB.fits"
        (tmp_path / kind).mkdir()
        (tmp_path / kind / f"{name}.gz").write_bytes(
            gzip.compress((reference / "lat/caldb" / name).read_bytes())
        )
        (tmp_path / kind / name.replace("V3", "V2")).write_text("an older version")
    source = Cuts(classes=("SOURCE",))
    np.testing.assert_array_equal(
        channel_response(source, tmp_path).areas, channel_response(source, caldb).areas
    )
    assert len({response_identity(irf)["digest"] for irf in (None, caldb, tmp_path)}) == 3
    with pytest.raises(GrbrayError, match=r"TRANSIENT020, but .* only the responses P8R3_SOURCE_V3"):
        channel_response(Cuts(classes=("TRANSIENT020",)), tmp_path)


@pytest.mark.parametrize(
    ("psf", "cause"),
    [(None, "lacks psf_P8R3_SOURCE_V3_FB"), (b"text", "psf_P8R3_SOURCE_V3_FB.fits in .* is damaged")],
)
def test_an_incomplete_caldb_is_refused(caldb, tmp_path, psf, cause):
    shutil.copyfile(f"{caldb}/aeff_P8R3_SOURCE_V3_FB.fits", tmp_path / "aeff_P8R3_SOURCE_V3_FB.fits")
    if psf:
        (tmp_path / "psf_P8R3_SOURCE_V3_FB.fits").write_bytes(psf)
    with pytest.raises(GrbrayError, match=cause):
        channel_response(Cuts(classes=("SOURCE",)), tmp_path)


@pytest.mark.parametrize(("load", "files"), [(response_identity, "lat/caldb"), (load_response, "irf")])
def test_response_files_are_unpacked_by_their_content_and_named_if_damaged(reference, tmp_path, load, files):
    def digest(folder):
        found = load(folder)
        return found["digest"] if load is response_identity else found.digest

    def saved(name, pack):
        (tmp_path / name).mkdir()
        for path in (reference / files).iterdir():
            content = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
            (tmp_path / name / f"{path.name.removesuffix('.gz')}.gz").write_bytes(pack(content))
        return tmp_path / name

    assert digest(saved("by a browser", bytes)) == digest(reference / files)
    start = gzip.compress(bytes(range(256)) * 100)[:200]
    for name, content in {"cut": start, "garbled": start[:10] + b"\xff" * 100}.items():
        with pytest.raises(GrbrayError, match=rf"{name}/.*\.gz"):
            load(saved(name, lambda _: content))  # noqa: B023


def test_a_folder_without_a_lat_response_is_refused(tmp_path):
    with pytest.raises(GrbrayError, match="holds no LAT response"):
        response_identity(tmp_path)
