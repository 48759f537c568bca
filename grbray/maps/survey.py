"""How one field is exposed over a long stretch of the archive, and its background (the paper's section 3)."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from astropy.table import Table, vstack

from grbray.errors import GrbrayError
from grbray.instruments.agile import paper
from grbray.instruments.agile.response import Response
from grbray.instruments.agile.rows import pointing_history, read_live
from grbray.instruments.agile.selection import standard_phasecode
from grbray.instruments.fits_stream import DamagedFile
from grbray.instruments.protocol import Files
from grbray.maps.conditions import G_ISO_UNIT, G_ISO_UNIT_NAME, WINDOW_SECONDS
from grbray.maps.exposure import aperture_exposure
from grbray.maps.grid import APERTURE_RADIUS
from grbray.maps.make import map_directions
from grbray.sky.directions import Field, cone_solid_angle
from grbray.sky.intervals import SLIVER
from grbray.sky.pointing import PointingHistory
from grbray.sky.time import DAY, Instant

BACKGROUND_SECONDS = paper.MIN_BACKGROUND_HOURS * 3600.0
PATTERN_SECONDS = 500
MAX_YEARS = 20
_APERTURE_POINTS = 256


@dataclass(frozen=True, eq=False)
class Survey:
    """`time` is each row's start in AGILE seconds, and `exposure` the mean within 10°, in cm² s."""

    pattern: Table  # seconds around a typical pass
    exposures: Table  # 200 s windows that have exposure
    backgrounds: Table  # 6 h windows that have exposure, with `counts` and `g_iso`
    dispersion: bool
    gain: float  # this survey's exposure for each unit of the paper's
    damaged: list[str]

    @property
    def well_exposed(self) -> np.ndarray:
        exposure = np.asarray(self.exposures["exposure"])
        return exposure[exposure > paper.MIN_EXPOSURE * self.gain]

    @property
    def well_measured(self) -> np.ndarray:
        return np.asarray(self.backgrounds["g_iso"][self.backgrounds["counts"] >= paper.MIN_COUNTS])


def survey_field(
    archive: Files, field: Field, tmin: float, tmax: float, response: Response, dispersion: bool
) -> Survey:
    """Whole 6 h windows from `tmin` on. One that needs a damaged file is left out, and the file listed."""
    stretch = f"{Instant(tmin)} to {Instant(tmax)}"
    if not BACKGROUND_SECONDS <= tmax - tmin <= MAX_YEARS * 365.25 * DAY:
        raise GrbrayError(f"a study needs from 6 hours to {MAX_YEARS} years, but was given {stretch}")
    gain = response.dispersion_gain if dispersion else 1.0

    def measure(start: float, seconds: float, step: float) -> tuple[Table, int]:
        data = read_live(archive, start, start + seconds, standard_phasecode(start + seconds))
        edges = start + step * np.arange(round(seconds / step) + 1)
        series = exposure_series(field, pointing_history(data.log), edges, response, dispersion)
        return series, int(
            (map_directions(data.events, field)[:, 2] > np.cos(np.radians(APERTURE_RADIUS))).sum()
        )

    exposures, backgrounds, damaged = [], [], set()
    for start in tmin + BACKGROUND_SECONDS * np.arange((tmax - tmin + SLIVER) // BACKGROUND_SECONDS):
        try:
            if not archive.covered(start, start + BACKGROUND_SECONDS):
                continue
            series, counts = measure(start, BACKGROUND_SECONDS, WINDOW_SECONDS)
        except DamagedFile as error:
            damaged.add(str(error))
            continue
        if total := series["exposure"].sum():
            exposures.append(series[series["exposure"] > 0])
            backgrounds.append(
                (start, total, counts, counts / G_ISO_UNIT / total / cone_solid_angle(APERTURE_RADIUS))
            )
    if not any((series["exposure"] > paper.MIN_EXPOSURE * gain).any() for series in exposures):
        raise GrbrayError(
            f"no 200 s window from {stretch} exposes (l, b) = ({field.l:g}, {field.b:g}) to over "
            f"{paper.MIN_EXPOSURE * gain:.0f} cm² s" + "".join(f"; {message}" for message in sorted(damaged))
        )
    windows = vstack(exposures)
    # The 90th percentile is a window that holds nearly the whole of an ordinary pass.
    typical = windows["time"][np.argsort(windows["exposure"])[len(windows) * 9 // 10]]
    first = np.clip(typical - (PATTERN_SECONDS - WINDOW_SECONDS) / 2, *_block_of(typical, tmin))
    names, units = ("time", "exposure", "counts", "g_iso"), ("s", "cm2 s", None, G_ISO_UNIT_NAME)
    table = Table(rows=backgrounds, names=names, units=units)
    return Survey(measure(first, PATTERN_SECONDS, 1.0)[0], windows, table, dispersion, gain, sorted(damaged))


def exposure_series(
    field: Field, history: PointingHistory, edges: np.ndarray, response: Response, dispersion: bool
) -> Table:
    """Mean exposure within 10° of the centre, between each pair of `edges`."""
    sums = [
        aperture_exposure(
            field, history.between(*pair), response, dispersion, APERTURE_RADIUS, _APERTURE_POINTS
        )
        for pair in pairwise(edges)
    ]
    mean = np.array(sums) / cone_solid_angle(APERTURE_RADIUS)
    return Table({"time": edges[:-1], "exposure": mean}, units=("s", "cm2 s"))


def observing_conditions(survey: Survey) -> Table:
    """One row, for the simulator: typical exposure, and the mean and spread of the background."""
    levels = survey.well_measured
    if len(levels) < 2:
        raise GrbrayError(
            f"the spread of g_iso needs two 6 h windows with at least {paper.MIN_COUNTS} counts, "
            f"but {len(levels)} of {len(survey.backgrounds)} have as many: study a longer time"
        )
    table = Table(
        rows=[(survey.well_exposed.mean(), levels.mean(), levels.std(ddof=1), survey.dispersion)],
        names=("exposure", "g_iso_mean", "g_iso_std", "dispersion"),
        units=("cm2 s", G_ISO_UNIT_NAME, G_ISO_UNIT_NAME, None),
    )
    every = survey.backgrounds
    # Leaving out windows with few counts raises the mean; this estimate keeps them.
    table.meta["g_iso_all_windows"] = float(np.average(every["g_iso"].value, weights=every["exposure"].value))
    table.meta["damaged_files"] = survey.damaged
    return table


def _block_of(time: float, tmin: float) -> tuple[float, float]:
    """The starts that keep the pattern inside the 6 h window of `time`, which is known to be readable."""
    start = time - (time - tmin + 1) % BACKGROUND_SECONDS + 1
    return start, start + BACKGROUND_SECONDS - PATTERN_SECONDS
