"""The steady diffuse sky: an isotropic background with laws of its own, and the Galactic ridge."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from grbray.instruments.observation import Observation
from grbray.maps.conditions import G_ISO_UNIT
from grbray.simulation import detection
from grbray.simulation.spinning import SAA_PERIOD, SAA_SECONDS
from grbray.sky.directions import angles_between, equatorial_to_galactic, longitude_latitude, unit_vectors
from grbray.sky.events import Events

Law = tuple[tuple[float, float], ...]  # (degrees, factor), linear between them and level beyond
_LEVEL: Law = ((0.0, 1.0),)

_RIDGE_HEIGHT = 3.5  # degrees of latitude, over which it fades by a factor e
_INNER_GALAXY_GAIN, _INNER_GALAXY_WIDTH = 3.0, 40.0  # a Gaussian in longitude, in degrees
_TABLE_STEPS = 3600


@dataclass(frozen=True)
class Background:
    """The defaults follow a day of AGILE's flight data, but for the size of the orbit's swing.

    The isotropic part is mostly charged particles and the Earth's glow, so only it carries the three laws.
    """

    g_iso: float
    ridge: float = 1.85  # its intensity on the outer Galaxy's plane, over g_iso
    off_axis: Law = ((0, 0.65), (20, 0.93), (45, 0.97), (52.5, 1.19), (57.5, 1.62), (60, 1.9))
    limb: Law = ((80, 1.6), (81, 1.48), (83.5, 1.24), (87.5, 1.11), (95, 1.0))  # from the Earth's centre
    orbit: float = 0.25  # the rate swings by this share, and peaks in the SAA

    @classmethod
    def flat(cls, g_iso: float) -> Self:
        return cls(g_iso, ridge=0.0, off_axis=_LEVEL, limb=_LEVEL, orbit=0.0)

    def isotropic_intensity(
        self, time: np.ndarray, off_axis: np.ndarray, earth_angle: np.ndarray
    ) -> np.ndarray:
        """Counts/cm²/s/sr, by recorded direction."""
        laws = _factor(self.off_axis, off_axis) * _factor(self.limb, earth_angle) * self._orbit_factor(time)
        return self.g_iso * G_ISO_UNIT * laws

    def ridge_intensity(self, directions: np.ndarray) -> np.ndarray:
        """Photons/cm²/s/sr, by true J2000 direction."""
        l, b = longitude_latitude(directions @ equatorial_to_galactic().T)
        return self.g_iso * G_ISO_UNIT * self.ridge * _along_ridge(l) * _across_ridge(b)

    def events(self, observation: Observation, rng: np.random.Generator) -> Events:
        """All of it has the spectrum that the response quotes fluxes for."""
        self.require_drawable(observation)
        return self._isotropic_events(observation, rng) + self._ridge_events(observation, rng)

    def require_drawable(self, observation: Observation) -> None:
        start, stop = detection.span_of(observation.pointing)
        area = detection.largest_area(observation.response, observation.response.indices[0])
        photons = self.g_iso * G_ISO_UNIT * 4 * np.pi * area * (stop - start)
        detection.require_drawable(photons, f"g_iso = {self.g_iso}")

    def _orbit_factor(self, time: np.ndarray) -> np.ndarray:
        return 1 + self.orbit * np.cos(2 * np.pi * (time - SAA_SECONDS / 2) / SAA_PERIOD)

    def _isotropic_events(self, observation: Observation, rng: np.random.Generator) -> Events:
        """Drawn about the boresight at the highest rate of the limb and the orbit, and then thinned."""
        pointing, response = observation.pointing, observation.response
        index = response.indices[0]
        angles = np.linspace(0, observation.selection.max_off_axis, _TABLE_STEPS)
        acceptance = detection.total_area(response, index, angles) * _factor(self.off_axis, angles)
        rings = 2 * np.pi * np.sin(np.radians(angles)) * acceptance
        highest = max(factor for _, factor in self.limb) * (1 + self.orbit)
        time = self._arrivals(observation, highest * _integral(rings, angles), rng)
        off_axis = _draw(rings, angles, len(time), rng)
        boresight, earth = pointing.attitude(time)
        directions = detection.scatter(boresight, off_axis, rng)
        rate = _factor(self.limb, angles_between(directions, earth)) * self._orbit_factor(time)
        seen = rng.random(len(time)) * highest < rate * detection.live_fraction(pointing, time)
        channels = detection.draw_channels(response, index, off_axis[seen], rng)
        return detection.record(observation, time[seen], directions[seen], channels, index, rng)

    def _ridge_events(self, observation: Observation, rng: np.random.Generator) -> Events:
        index = observation.response.indices[0]
        l, b = np.linspace(0, 360, _TABLE_STEPS), np.linspace(-90, 90, _TABLE_STEPS)
        along, across = _along_ridge(l), _across_ridge(b) * np.cos(np.radians(b))
        solid_angle = self.ridge * _integral(along, l) * _integral(across, b)
        time = self._arrivals(
            observation, solid_angle * detection.largest_area(observation.response, index), rng
        )
        galactic = unit_vectors(_draw(along, l, len(time), rng), _draw(across, b, len(time), rng))
        return detection.detect(observation, time, galactic @ equatorial_to_galactic(), index, rng)

    def _arrivals(self, observation: Observation, acceptance: float, rng: np.random.Generator) -> np.ndarray:
        """`acceptance` is in cm² sr. Sorted times are looked up several times as fast."""
        start, stop = detection.span_of(observation.pointing)
        count = rng.poisson(self.g_iso * G_ISO_UNIT * acceptance * (stop - start))
        return np.sort(rng.uniform(start, stop, count))


def _factor(law: Law, angle: np.ndarray) -> np.ndarray:
    return np.interp(angle, *np.transpose(law))


def _along_ridge(l: np.ndarray) -> np.ndarray:
    return 1 + _INNER_GALAXY_GAIN * np.exp(-0.5 * (np.minimum(l, 360 - l) / _INNER_GALAXY_WIDTH) ** 2)


def _across_ridge(b: np.ndarray) -> np.ndarray:
    return np.exp(-np.abs(b) / _RIDGE_HEIGHT)


def _integral(density: np.ndarray, degrees: np.ndarray) -> float:
    return float(np.trapezoid(density, np.radians(degrees)))


def _draw(density: np.ndarray, degrees: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    cumulative = np.append(0, np.cumsum(density[1:] + density[:-1]))
    return np.interp(rng.random(count) * cumulative[-1], cumulative, degrees)
