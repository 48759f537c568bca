"""The steady sky near a trigger, as a finite list of places for photons."""

from dataclasses import dataclass

import numpy as np
from scipy.stats import qmc

from benchmarks.validation.search.skies import Scene
from grbray.instruments.observation import Observation
from grbray.simulation import detection
from grbray.sky.directions import Field, deproject, unit_vectors
from grbray.sky.events import Events

_POINTS, _LONG_POINTS, _LONG_SECONDS = 2**13, 2**17, 5000.0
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
    places: Events
    diffuse: np.ndarray  # counts/s/sr at each place while live, without the steady sources
    expected: np.ndarray  # photons

    @classmethod
    def of(cls, scene: Scene, radius: float, edges: np.ndarray) -> "Neighbourhood":
        """However short the time between two `edges`, it gets places enough."""
        observation, rng = scene.observation, np.random.default_rng(0)
        edges = np.union1d(edges, detection.span_of(observation.pointing))
        counts = np.where(np.diff(edges) > _LONG_SECONDS, _LONG_POINTS, _POINTS)
        moment, height, turn = np.vstack([qmc.Sobol(3, rng=rng).random(count) for count in counts]).T
        starts, stops, points = np.repeat([edges[:-1], edges[1:], counts], counts, axis=1)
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
        diffuse = _diffuse_intensity(scene, places, rng)
        return cls(scene, radius, places, diffuse, (diffuse + _source_intensity(scene, places)) * volume)

    def data_set(self, chosen: np.ndarray, rng: np.random.Generator) -> Events:
        """A photon at each of the `chosen` places, and those farther off afresh from the simulator."""
        others = self.scene.sky.events(self.scene.observation, rng)
        far = detection.angles_between(others.directions, self.scene.direction) >= self.radius
        return others[far] + self.places[chosen]


def _diffuse_intensity(scene: Scene, places: Events, rng: np.random.Generator) -> np.ndarray:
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
    return intensity


def _source_intensity(scene: Scene, places: Events) -> np.ndarray:
    observation, intensity = scene.observation, np.zeros(len(places))
    boresight = observation.pointing.attitude(places.time)[0]
    for source in scene.sky.steady_sources:
        true = unit_vectors(source.ra, source.dec)
        psf = band_psf(observation, detection.angles_between(places.directions, true))
        intensity += source.flux * psf * area_towards(observation, true, boresight)
    return intensity
