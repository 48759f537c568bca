"""A scan's tables: its candidates, with the triggers and sources that they match, and its rate curve."""

from typing import Any

import numpy as np
from astropy.table import Row, Table

from grbray.analysis.columns import masked_column
from grbray.analysis.scan.candidate import Candidate
from grbray.analysis.scan.rates import Chance
from grbray.analysis.search_columns import SEARCH_COLUMNS
from grbray.sky.bodies import bodies_near
from grbray.sky.directions import equatorial_to_galactic, longitude_latitude, unit_vectors
from grbray.sky.prior import SkyPrior
from grbray.sky.time import agile_to_utc, utc_to_agile
from grbray.sky.windows import DEFAULT_WINDOWS
from grbray.stages.search import SOURCE_MARGIN, sky_map_prior
from grbray.triggers.sighting import GBM
from grbray.triggers.steady_sources import SteadySources

CANDIDATES, RATES = "candidates.ecsv", "rates.ecsv"
_MOST_SOURCES = 3
_BEFORE, _AFTER = -min(one.start for one in DEFAULT_WINDOWS), max(one.stop for one in DEFAULT_WINDOWS)
_MEASURED = (
    *(
        "flux",
        "flux_err",
        "flux_lo",
        "flux_hi",
        "t_start",
        "t_stop",
        "fluence",
        "fluence_err",
        "photon_index",
    ),
    *("n_burst", "max_energy", "off_axis", "status", "note"),
)
_COLUMNS: dict[str, tuple[type, str | None, str]] = SEARCH_COLUMNS | {
    "time": (str, None, "ISO UTC at which the excess starts"),
    "duration": (float, "s", "of the excess, at least 1 s"),
    "radius": SEARCH_COLUMNS["best_radius"],
    "l": (float, "deg", "Galactic longitude"),
    "b": (float, "deg", "Galactic latitude"),
    "false_alarm_rate": (float, "1 / yr", "of this score or more, in a year of data like these"),
    "rate_is_upper_bound": (bool, None, "no redraw reached this score"),
    "expected_by_chance": (float, None, "candidates with this score or more, in the whole scan"),
    "score": (float, None, "log likelihood ratio, less the log of the trials in a year of the whole sky"),
    "t_start": (float, "s", "from time: start of the interval that the flux belongs to"),
    "t_stop": (float, "s", "from time: end of that interval"),
    "triggers": (str, None, "the given triggers that agree in time and position"),
    "nearby_sources": (str, None, "the Sun, the Moon, and the three nearest steady sources within its error"),
    "n_candidates": (int, None, "with this score or more"),
    "n_redrawn": (int, None, "with this score or more, in all the redraws together"),
}


def _table(**columns: Any) -> Table:
    return Table({name: masked_column(values, *_COLUMNS[name]) for name, values in columns.items()})


def candidate_table(
    candidates: list[Candidate], chance: Chance, triggers: Table | None, sources: SteadySources | None
) -> Table:
    def measured(name: str) -> np.ndarray:
        return np.array([getattr(one.result, name) for one in candidates], object)

    start, stop, score = np.reshape([(one.start, one.stop, one.score) for one in candidates], (-1, 3)).T
    ra, dec, radius = (measured(f"best_{name}").astype(float) for name in ("ra", "dec", "radius"))
    l, b = longitude_latitude(unit_vectors(ra, dec) @ equatorial_to_galactic().T)
    places = np.column_stack([ra, dec, radius]).tolist()
    near = [sources.near(x, y, SOURCE_MARGIN * error) if sources else [] for x, y, error in places]
    bodies = bodies_near(start, stop, unit_vectors(ra, dec), SOURCE_MARGIN * radius)
    return _table(
        time=agile_to_utc(start),
        duration=np.round(stop - start, 3),
        ra=ra,
        dec=dec,
        radius=radius,
        false_alarm_rate=chance.per_year(score),
        rate_is_upper_bound=chance.reaching(score) == 0,
        expected_by_chance=chance.expected(score),
        score=score,
        **{name: measured(name) for name in _MEASURED},
        l=l,
        b=b,
        triggers=_joined(_matches(triggers, start, stop, places)),
        nearby_sources=_joined(
            [moving + steady[:_MOST_SOURCES] for moving, steady in zip(bodies, near, strict=True)]
        ),
    )


def _joined(names: list[list[str]]) -> np.ndarray:
    return np.array(["; ".join(some) or None for some in names], object)


def _matches(
    triggers: Table | None, start: np.ndarray, stop: np.ndarray, places: list[list[float]]
) -> list[list[str]]:
    """The triggers whose search would reach each candidate's times, and whose error allows its position."""
    found: list[list[str]] = [[] for _ in places]
    if triggers is None:
        return found
    for trigger, time in zip(triggers, utc_to_agile(triggers["trigger_time"]), strict=True):
        latest = time + trigger["time_uncertainty"] + np.maximum(_AFTER, stop - start)
        for number in np.flatnonzero((stop > time - _BEFORE) & (start < latest)):
            ra, dec, radius = places[number]
            if _prior(trigger, radius).allows(unit_vectors(ra, dec), radius):
                found[number].append(str(trigger["name"]))
    return found


def _prior(trigger: Row, resolution: float) -> SkyPrior:
    if trigger["skymap"]:
        return sky_map_prior(str(trigger["skymap"]))
    ra, dec, radius, share = (
        float(trigger[name]) for name in ("ra", "dec", "error_radius", "error_containment")
    )
    return SkyPrior.circle(
        ra, dec, radius, share, resolution=resolution, gbm=trigger["position_source"] == GBM
    )


def rate_table(scores: np.ndarray, chance: Chance) -> Table:
    """A row for each score that a redraw gave, falling."""
    levels = chance.scores[::-1]
    return _table(
        score=levels,
        false_alarm_rate=chance.per_year(levels),
        expected_by_chance=chance.expected(levels),
        n_redrawn=chance.reaching(levels),
        n_candidates=len(scores) - np.searchsorted(np.sort(scores), levels),
    )
