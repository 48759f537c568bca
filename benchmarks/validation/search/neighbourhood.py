"""The steady sky near a trigger, as a finite list of places for photons."""

from dataclasses import dataclass

import numpy as np
from scipy.stats import qmc

from benchmarks.validation.search.skies import Scene
from grbray.instruments.observation import Observation
from grbray.instruments.response import FADE
from grbray.simulation import detection
from grbray.sky.directions import Field, angles_between, deproject, unit_vectors
from grbray.sky.events import Events

_POINTS, _LONG_POINTS, _LONG_SECONDS = 2**13, 2**17, 5000.0
_RIDGE_OFFSETS = 32  # draws from the PSF, which blur the ridge at each place


class Sight:
    """The response at some places, each in its own channel.

    Areas are divided by the chance with which the place got that channel, so they stand for all channels.
    """

    def __init__(self, observation: Observation, places: Events) -> None:
        self.response, self.places = observation.response, places
        self.channels = self.response.channel_of(places)
        self.boresight, self.earth = observation.pointing.attitude(places.time)
        self.off_axis = angles_between(places.directions, self.boresight)
        self._angles = np.append(self.response.area_angles, self.response.area_angles[-1] + FADE)
        self._areas = self.response.area_at(self.response.indices[0], self._angles)
        in_all = np.interp(self.off_axis, self._angles, self._areas.sum(axis=0))
        self._chances = _interpolated(self.off_axis, self._angles, self._areas, self.channels) / in_all

    def area(self, true: np.ndarray) -> np.ndarray:
        """In cm², towards one true direction, or one for each place."""
        off_axis = angles_between(true, self.boresight)
        return _interpolated(off_axis, self._angles, self._areas, self.channels) / self._chances

    def source(self, true: np.ndarray, blur: float = 0.0) -> np.ndarray:
        """Counts/s/sr for a unit flux."""
        radii, n_angles = self.response.psf_radii, len(self.response.psf_angles)
        nodes = self.response.psf_nodes(angles_between(true, self.boresight))
        offsets = np.hypot(angles_between(self.places.directions, true), blur)
        psf = _interpolated(
            offsets, radii, self.response.psf.reshape(-1, len(radii)), self.channels * n_angles + nodes
        )
        return psf * (offsets <= radii[-1]) * self.area(true)

    def offsets(self, shares: np.ndarray) -> np.ndarray:
        """The radii that hold these shares of each place's PSF."""
        offsets, middle = np.empty(len(shares)), len(self.response.psf_angles) // 2
        for channel, enclosed in enumerate(self.response.enclosed[:, middle]):
            chosen = self.channels == channel
            offsets[chosen] = np.interp(shares[chosen], enclosed, self.response.psf_radii)
        return offsets


def _interpolated(values: np.ndarray, nodes: np.ndarray, table: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Each value in its own row of the table."""
    place = np.interp(values, nodes, np.arange(len(nodes)))
    below = np.minimum(place.astype(int), len(nodes) - 2)
    return table[rows, below] + (place - below) * (table[rows, below + 1] - table[rows, below])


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
        # Channels of high energy have a narrow PSF, which needs places closer in.
        power = 1 if len(observation.response.areas) == 1 or scene.error > 1 else 2
        time, offsets = starts + moment * (stops - starts), radius * height**power
        local = deproject(offsets * np.cos(2 * np.pi * turn), offsets * np.sin(2 * np.pi * turn))
        directions = local @ Field.towards(scene.direction).equatorial_axes
        volume = (stops - starts) * 2 * np.pi * np.sin(np.radians(offsets)) * np.radians(radius) / points
        volume *= power * height ** (power - 1) * detection.live_fraction(observation.pointing, time)
        seen = np.flatnonzero(detection.passes_cuts(observation, time, directions) & (volume > 0))
        seen = seen[np.argsort(time[seen])]
        time, directions, volume = time[seen], directions[seen], volume[seen]
        index = observation.response.indices[0]
        off_axis = angles_between(directions, observation.pointing.attitude(time)[0])
        channels = detection.draw_channels(observation.response, index, off_axis, rng)
        places = detection.record(observation, time, directions, channels, index, rng)
        sight = Sight(observation, places)
        diffuse = _diffuse_intensity(scene, sight, rng)
        sources = sum(
            one.flux * sight.source(unit_vectors(one.ra, one.dec)) for one in scene.sky.steady_sources
        )
        return cls(scene, radius, places, diffuse, (diffuse + sources) * volume)

    def data_set(self, chosen: np.ndarray, rng: np.random.Generator) -> Events:
        """A photon at each of the `chosen` places, and those farther off afresh from the simulator."""
        cone = self.scene.observation.selection.cone
        if cone and cone.depth(self.scene.direction) >= 2 * cone.radius - self.radius:  # none lie farther off
            return self.places[np.sort(chosen)]
        others = self.scene.sky.events(self.scene.observation, rng)
        far = angles_between(others.directions, self.scene.direction) >= self.radius
        return others[far] + self.places[chosen]


def _diffuse_intensity(scene: Scene, sight: Sight, rng: np.random.Generator) -> np.ndarray:
    places, background = sight.places, scene.sky.background
    earth_angle = angles_between(places.directions, sight.earth)
    intensity = background.isotropic_intensity(places.time, sight.off_axis, earth_angle)
    intensity *= sight.area(places.directions)
    for step in range(_RIDGE_OFFSETS):
        offsets = sight.offsets((step + rng.random(len(places))) / _RIDGE_OFFSETS)
        true = detection.scatter(places.directions, offsets, rng)
        intensity += background.ridge_intensity(true) * sight.area(true) / _RIDGE_OFFSETS
    return intensity
