"""The steady sky near a trigger and within its windows, as a finite list of places for photons."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy.stats import qmc

from benchmarks.validation.search.skies import Scene
from grbray.instruments.observation import Observation
from grbray.simulation import detection
from grbray.sky.directions import Field, deproject, unit_vectors
from grbray.sky.events import Events

_RIDGE_OFFSETS = 32  # draws from the PSF, which blur the ridge at each place


def area_towards(observation: Observation, directions: np.ndarray, boresight: np.ndarray) -> np.ndarray:
    """Over all channels, in cm²."""
    response = observation.response
    return detection.total_area(
        response, response.indices[0], detection.angles_between(directions, boresight)
    )


def band_psf(observation: Observation, separation: np.ndarray) -> np.ndarray:
    """Over all channels, per sr."""
    response = observation.response
    profile = response.shares(response.indices[0]) @ response.psf[:, len(response.psf_angles) // 2]
    return np.interp(separation, response.psf_radii, profile, right=0)


@dataclass(frozen=True, eq=False)
class Neighbourhood:
    """Each place holds a Poisson number of photons. They are quasi-random, and densest at the trigger."""

    scene: Scene
    radius: float  # degrees
    edges: np.ndarray  # AGILE seconds; the times between each two have as many places
    places: Events
    intensity: np.ndarray  # counts/s/sr at each place, while live
    expected: np.ndarray  # photons

    @classmethod
    def of(cls, scene: Scene, radius: float, edges: np.ndarray, points: int) -> "Neighbourhood":
        observation, rng = scene.observation, np.random.default_rng(0)
        moment, height, turn = np.vstack([qmc.Sobol(3, rng=rng).random(points) for _ in edges[1:]]).T
        starts, stops = np.repeat(list(pairwise(edges)), points, axis=0).T
        time, offsets = starts + moment * (stops - starts), radius * height
        local = deproject(offsets * np.cos(2 * np.pi * turn), offsets * np.sin(2 * np.pi * turn))
        directions = local @ Field.towards(scene.direction).equatorial_axes
        volume = (stops - starts) * 2 * np.pi * np.sin(np.radians(offsets)) * np.radians(radius) / points
        volume *= detection.live_fraction(observation.pointing, time)
        seen = np.flatnonzero(detection.passes_cuts(observation, time, directions) & (volume > 0))
        seen = seen[np.argsort(time[seen])]
        time, directions, volume = time[seen], directions[seen], volume[seen]
        index = observation.response.indices[0]
        off_axis = detection.angles_between(directions, observation.pointing.attitude(time)[0])
        channels = detection.draw_channels(observation.response, index, off_axis, rng)
        places = detection.record(observation, time, directions, channels, index, rng)
        intensity = _steady_intensity(scene, places, rng)
        return cls(scene, radius, edges, places, intensity, intensity * volume)

    def holds(self, events: Events) -> np.ndarray:
        near = detection.angles_between(events.directions, self.scene.direction) < self.radius
        return near & (self.edges[0] <= events.time) & (events.time < self.edges[-1])

    def data_set(self, chosen: np.ndarray, rng: np.random.Generator) -> Events:
        """A photon at each of the `chosen` places, and all the others afresh from the simulator."""
        others = self.scene.sky.events(self.scene.observation, rng)
        return others[~self.holds(others)] + self.places[chosen]


def _steady_intensity(scene: Scene, places: Events, rng: np.random.Generator) -> np.ndarray:
    observation, background, response = scene.observation, scene.sky.background, scene.observation.response
    boresight, earth = observation.pointing.attitude(places.time)
    angles = (detection.angles_between(places.directions, axis) for axis in (boresight, earth))
    intensity = background.isotropic_intensity(places.time, *angles)
    intensity *= area_towards(observation, places.directions, boresight)
    enclosed = response.shares(response.indices[0]) @ response.enclosed[:, len(response.psf_angles) // 2]
    for step in range(_RIDGE_OFFSETS):
        offsets = np.interp((step + rng.random(len(places))) / _RIDGE_OFFSETS, enclosed, response.psf_radii)
        true = detection.scatter(places.directions, offsets, rng)
        intensity += (
            background.ridge_intensity(true) * area_towards(observation, true, boresight) / _RIDGE_OFFSETS
        )
    for source in scene.sky.steady_sources:
        true = unit_vectors(source.ra, source.dec)
        psf = band_psf(observation, detection.angles_between(places.directions, true))
        intensity += source.flux * psf * area_towards(observation, true, boresight)
    return intensity
