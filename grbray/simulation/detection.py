"""From photons that arrive to the events that an observation of any instrument keeps."""

import numpy as np

from grbray.errors import GrbrayError
from grbray.instruments.observation import Observation
from grbray.instruments.response import FADE, ChannelResponse
from grbray.simulation.sources import power_law_quantile
from grbray.sky.directions import angles_between
from grbray.sky.events import Events
from grbray.sky.pointing import Pointing

MAX_PHOTONS = 10_000_000  # drawn at once for one source


def require_drawable(photons: float, source: object) -> float:
    if not 0 <= photons <= MAX_PHOTONS:
        raise GrbrayError(f"{source} must give from 0 to {MAX_PHOTONS:.0e} photons in a file or observation")
    return photons


def span_of(pointing: Pointing) -> tuple[float, float]:
    return (float(pointing.start[0]), float(pointing.stop[-1])) if len(pointing.start) else (0.0, 0.0)


def live_fraction(pointing: Pointing, time: np.ndarray) -> np.ndarray:
    row = np.maximum(np.searchsorted(pointing.start, time, side="right") - 1, 0)
    start, stop = pointing.start[row], pointing.stop[row]
    return (start <= time) * (time < stop) * pointing.livetime[row] / (stop - start)


def total_area(response: ChannelResponse, index: float, off_axis: np.ndarray) -> np.ndarray:
    """Over all channels. They are added first, since millions of photons may be looked up."""
    angles = np.append(response.area_angles, response.area_angles[-1] + FADE)
    return np.interp(off_axis, angles, response.area_at(index, angles).sum(axis=0))


def largest_area(response: ChannelResponse, index: float) -> float:
    return float(response.area(index).sum(axis=0).max())


def detect(
    observation: Observation, time: np.ndarray, directions: np.ndarray, index: float, rng: np.random.Generator
) -> Events:
    """The events of those photons, from true `directions`, that fall on the response's `largest_area`.

    Each is detected with the area at its true angle and scattered by its channel's PSF, and only then cut.
    """
    pointing, response = observation.pointing, observation.response
    off_axis = angles_between(directions, pointing.attitude(time)[0])
    area = total_area(response, index, off_axis) * live_fraction(pointing, time)
    seen = rng.random(len(time)) * largest_area(response, index) < area
    channels = draw_channels(response, index, off_axis[seen], rng)
    offsets = _draw_offsets(response, channels, off_axis[seen], rng)
    return record(observation, time[seen], scatter(directions[seen], offsets, rng), channels, index, rng)


def draw_channels(
    response: ChannelResponse, index: float, off_axis: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    cumulative = np.cumsum(response.area(index), axis=0)
    picks = rng.random(len(off_axis)) * np.interp(off_axis, response.area_angles, cumulative[-1])
    channels = np.zeros(len(picks), np.intp)
    for below in cumulative[:-1]:
        channels += picks > np.interp(off_axis, response.area_angles, below)
    return channels


def _draw_offsets(
    response: ChannelResponse, channels: np.ndarray, off_axis: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    enclosed = response.enclosed.reshape(-1, len(response.psf_radii))
    tables = channels * len(response.psf_angles) + response.psf_nodes(off_axis)
    squares = rng.random(len(channels))
    for table in np.unique(tables):
        chosen = tables == table
        # Photons spread evenly over a ring are even in the square of the radius.
        squares[chosen] = np.interp(
            squares[chosen], np.append(0, enclosed[table]), np.append(0, response.psf_radii**2)
        )
    return np.sqrt(squares)


def scatter(directions: np.ndarray, offsets: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Each direction, moved by its offset in degrees along a random bearing."""
    across = np.cross(directions, rng.standard_normal(directions.shape))
    across /= np.linalg.norm(across, axis=1, keepdims=True)
    angle = np.radians(offsets)[:, None]
    return directions * np.cos(angle) + across * np.sin(angle)


def passes_cuts(observation: Observation, time: np.ndarray, directions: np.ndarray) -> np.ndarray:
    """`directions` has a row for each time, and may have further axes before it."""
    selection = observation.selection
    boresight, earth = observation.pointing.attitude(time)
    passes = np.vecdot(directions, boresight) > np.cos(np.radians(selection.max_off_axis))
    passes &= np.vecdot(directions, earth) < np.cos(np.radians(selection.min_earth_angle))
    return passes if selection.cone is None else passes & (selection.cone.depth(directions) > 0)


def record(
    observation: Observation,
    time: np.ndarray,
    directions: np.ndarray,
    channels: np.ndarray,
    index: float,
    rng: np.random.Generator,
) -> Events:
    """Those whose recorded `directions` pass the cuts. Within its bin, an energy follows the spectrum."""
    edges = observation.response.energy_edges
    event_type, bins = np.divmod(channels, len(edges) - 1)
    energy = power_law_quantile(edges[bins], edges[bins + 1], -index, rng.random(len(time)))
    events = Events(time, directions, energy, event_type.astype(np.uint8))
    kept = np.flatnonzero(passes_cuts(observation, time, directions))
    return events[kept[np.argsort(time[kept], kind="stable")]]
