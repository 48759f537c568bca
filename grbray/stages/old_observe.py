"""What a search sees: photons and exposure of the same times and places, at a trigger and before it."""

import math
from dataclasses import dataclass

import numpy as np

from grbray.archive.reader import Archive
from grbray.errors import GrbrayError
from grbray.instruments.agile import paper
from grbray.instruments.agile.response import Response
from grbray.instruments.agile.rows import grouped_history, pointing_history, read_live, require_window
from grbray.instruments.agile.selection import standard_phasecode
from grbray.maps.exposure import aperture_exposure, exposure_map
from grbray.maps.grid import Grid
from grbray.maps.make import Photons
from grbray.sky.directions import Field
from grbray.sky.pointing import PointingHistory

MAX_RADIUS = 45.0
_MARGIN = 5.0  # degrees of map beyond the radius
_GAP_STEP = 3600.0


@dataclass(frozen=True, eq=False)
class Window:
    exposure: np.ndarray  # cm² s sr on GRID
    photons: Photons
    covered_seconds: float  # for which both LOG and EVT files exist
    history: PointingHistory


@dataclass(frozen=True, eq=False)
class OffWindow:
    seconds: float
    counts: int  # within the radius
    exposure_sum: float  # cm² s sr within the radius
    grid: Grid
    exposure: np.ndarray  # cm² s sr on `grid`
    photons: Photons  # all those on `grid`
    covered_seconds: float


def observe(
    archive: Archive, field: Field, tmin: float, tmax: float, response: Response, dispersion: bool
) -> Window:
    """The window from `tmin` up to `tmax`, in AGILE seconds."""
    require_window(tmin, tmax)
    data = read_live(archive, tmin, tmax, standard_phasecode(tmax))
    history = pointing_history(data.log)
    exposure = exposure_map(field, history, response, dispersion)
    photons = Photons.on_map(data.events, field).exposed(exposure)
    return Window(exposure, photons, data.covered_seconds, history)


def observe_before(
    archive: Archive,
    field: Field,
    tmax: float,
    radius: float,
    response: Response,
    dispersion: bool,
    min_seconds: float = paper.MIN_BACKGROUND_HOURS * 3600,
    max_seconds: float = paper.MAX_BACKGROUND_HOURS * 3600,
    min_counts: int = paper.MIN_COUNTS,
) -> OffWindow:
    """The window of `min_seconds` that ends at `tmax`, extended until it holds `min_counts` in `radius`.

    An extended window starts exactly at the photon that completes the count, or lasts `max_seconds`.
    """
    if not 0 < radius <= MAX_RADIUS:
        raise GrbrayError(f"the background radius must be above 0° and at most {MAX_RADIUS:g}°, not {radius}")
    if not min_seconds <= max_seconds:
        raise GrbrayError(
            f"the shortest background window, {min_seconds} s, exceeds the longest, {max_seconds} s"
        )
    limit = tmax - max_seconds
    require_window(limit, tmax)
    grid, phasecode = Grid(2 * math.ceil(radius + _MARGIN), 1.0), standard_phasecode(tmax)
    exposure, exposure_sum, covered = np.zeros(grid.shape), 0.0, 0.0
    start, stop = tmax - min_seconds, tmax
    data = read_live(archive, start, stop, phasecode)
    photons = Photons.on_map(data.events, field, grid)
    while True:
        history = grouped_history(data.log)
        exposure += exposure_map(field, history, response, dispersion, grid)
        exposure_sum += aperture_exposure(field, history, response, dispersion, radius)
        covered += data.covered_seconds
        exposed = photons.exposed(exposure)
        counts = len(exposed.within(radius))
        if counts >= min_counts or start <= limit:
            seconds = float(tmax - start)
            return OffWindow(seconds, counts, exposure_sum, grid, exposure, exposed, covered)
        start, stop = max(_start_of_files(archive, start), limit), start
        data = read_live(archive, start, stop, phasecode)
        candidates = Photons.on_map(data.events, field, grid).within(radius)
        if len(candidates) >= min_counts - counts:
            start = candidates.time[counts - min_counts]
            data = read_live(archive, start, stop, phasecode)
        photons = Photons.on_map(data.events, field, grid) + photons


def _start_of_files(archive: Archive, time: float) -> float:
    """How far back from `time` one can read without needing yet another file."""
    just_before = [(time - 1e-3, time)]
    starts = []
    for kind in ("LOG", "EVT"):
        shares = archive.shares(kind, just_before, with_rows=False)
        if not shares:
            return time - _GAP_STEP
        starts.append(min(share.span[0] for share in shares))
    return max(starts)
