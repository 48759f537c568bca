"""Counts and exposure maps with the official selection, in the official FITS layout."""

import gzip
import io
from dataclasses import dataclass

import numpy as np
from astropy.io import fits

from grbray import storage
from grbray.errors import GrbrayError
from grbray.instruments.agile.response import (
    ALBEDO_RADIUS,
    ENERGY_BAND,
    FIELD_OF_VIEW,
    PHOTON_INDEX,
    Response,
)
from grbray.instruments.agile.rows import join_rows, pointing_history, require_window
from grbray.instruments.agile.selection import standard_phasecode
from grbray.instruments.columns import Columns
from grbray.instruments.protocol import Files, times_of
from grbray.maps.exposure import exposure_map
from grbray.maps.grid import GRID
from grbray.maps.images import CLASS_G_ONLY
from grbray.sky.directions import Field, equatorial_to_galactic, longitude_latitude, unit_vectors
from grbray.sky.intervals import duration
from grbray.sky.time import DAY, EPOCH_MJD, TT_AHEAD, Instant


def map_directions(events: Columns, field: Field) -> np.ndarray:
    """Unit vectors in the map's frame, of shape (n, 3)."""
    return unit_vectors(events["RA"], events["DEC"]) @ field.equatorial_axes.T


@dataclass(frozen=True, eq=False)
class Maps:
    counts: fits.PrimaryHDU
    exposure: fits.PrimaryHDU
    missing_seconds: dict[str, float]  # of the window, by the kind of file that lacks them


def require_field(l: float, b: float) -> Field:
    if not (abs(l) <= 360 and abs(b) <= 90):
        raise GrbrayError(f"l must be within ±360° and b within ±90°, but they are {l} and {b}")
    return Field(l % 360, b)


def make_maps(
    archive: Files,
    field: Field,
    tmin: float,
    tmax: float,
    response: Response,
    dispersion: bool,
    phasecode: int | None = None,
) -> Maps:
    """Lost events are no exposure. As in the official maps, a LOG row's flags cut no event."""
    require_window(tmin, tmax)
    window = [(round(tmin, 6), round(tmax, 6))]
    phasecode = standard_phasecode(tmax) if phasecode is None else phasecode
    stretch = f"{Instant(tmin)} to {Instant(tmax)}"
    spanned = {kind: times_of(archive.shares(kind, window, False)) for kind in ("LOG", "EVT")}
    for kind, times in spanned.items():
        if not times:
            raise GrbrayError(f"no {kind} file in {archive.name} overlaps {stretch}")
    events = archive.shares("EVT", spanned["LOG"])
    if not events:
        raise GrbrayError(f"no EVT file in {archive.name} has events for the LOG rows from {stretch}")
    shares = {"EVT": events, "LOG": archive.shares("LOG", times_of(events))}
    rows = {kind: join_rows(kind, parts, phasecode) for kind, parts in shares.items()}
    missing = {kind: duration(window) - duration(times) for kind, times in spanned.items()}
    missing["EVT"] += duration(archive.covered(*window[0])) - duration(times_of(events))

    pixels = GRID.pixel_of(map_directions(rows["EVT"], field))
    counts = np.bincount(pixels[pixels >= 0], minlength=GRID.size**2)
    if counts.max() > np.iinfo(np.uint16).max:
        raise GrbrayError(f"a pixel holds {counts.max()} counts, more than a 16-bit counts map can")
    history = pointing_history(rows["LOG"])
    shared = _shared_header(field, *window[0], phasecode)
    for share in (share for parts in shares.values() for share in parts):
        shared.add_history(f"read {share.file.location.rpartition('/')[2]!a}")
    counts_map = fits.PrimaryHDU(counts.astype(np.uint16).reshape(GRID.shape), shared)
    counts_map.header.update(BUNIT="", FILTERCO=CLASS_G_ONLY)
    exposure = fits.PrimaryHDU(exposure_map(field, history, response, dispersion), shared)
    exposure.header.update(BUNIT="cm**2 s sr", INDEX=PHOTON_INDEX, TZERO=0.0, SARFILE=response.name)
    exposure.header["EDPFILE"] = response.name if dispersion else "None"
    # Every row and every pixel is computed: nothing is grouped or interpolated.
    exposure.header.update(YTOL=0.0, ROLTOL=360.0, EARTOL=0.0, TIMESTEP=1, STEP=1)
    for boresight in history.boresight[-1:]:
        l, b = longitude_latitude(equatorial_to_galactic() @ boresight)
        exposure.header.update({"SC-Z-LII": float(l), "SC-Z-BII": float(b), "SC-LONPL": 0.0})
    return Maps(counts_map, exposure, {kind: seconds for kind, seconds in missing.items() if seconds > 1e-3})


def write_maps(maps: Maps, prefix: storage.Location) -> tuple[str, str]:
    """Write both maps or neither, and return their locations."""
    counts, exposure = f"{prefix}.cts.gz", f"{prefix}.exp.gz"
    storage.write_bytes(counts, _gzipped(maps.counts))
    try:
        storage.write_bytes(exposure, _gzipped(maps.exposure))
    except storage.StorageError:
        storage.remove(counts)
        raise
    return counts, exposure


def _gzipped(image: fits.PrimaryHDU) -> bytes:
    buffer = io.BytesIO()
    image.writeto(buffer)
    return gzip.compress(buffer.getvalue(), mtime=0)


def _shared_header(field: Field, tmin: float, tmax: float, phasecode: int) -> fits.Header:
    header = GRID.wcs(field).to_header()
    header.remove("MJDREF", ignore_missing=True)
    # AGILE seconds skip leap seconds, so the epoch has to move with them for TIMESYS = TT to be true.
    tt_ahead = TT_AHEAD + round(Instant(tmin).fermi_met - Instant(0).fermi_met - tmin)
    header.update(
        RADESYS="FK5", EQUINOX=2000.0, TELESCOP="AGILE", INSTRUME="GRID", CREATOR="grbray", PIXCENT="T"
    )
    header.update(TSTART=tmin, TSTOP=tmax, TIMESYS="TT", TIMEUNIT="s", TIMEZERO=0.0)
    header.update(MJDREFI=float(EPOCH_MJD), MJDREFF=tt_ahead / DAY)
    for card, time in (("DATE-OBS", tmin), ("DATE-END", tmax)):
        header[card] = (Instant(time + tt_ahead).utc, "TT")
    header.update(MINENG=ENERGY_BAND[0], MAXENG=ENERGY_BAND[1], FOV=FIELD_OF_VIEW, FOVMIN=0.0)
    header.update(ALBEDO=ALBEDO_RADIUS, PHASECOD=phasecode)
    return header
