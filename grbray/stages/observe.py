"""The data around one time and position, to look at in a notebook and to add simulated bursts to."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from astropy import units
from astropy.table import QTable

from grbray import storage
from grbray.analysis.record import Record, record_of
from grbray.analysis.stretch import Stretch
from grbray.analysis.timeline import Timeline
from grbray.analysis.trigger import Trigger, analyse_trigger
from grbray.analysis.view import View
from grbray.archive import Archive
from grbray.errors import GrbrayError
from grbray.instruments.observation import Observation
from grbray.maps.grid import APERTURE_RADIUS
from grbray.maps.quantities import one_number
from grbray.networks.model import Model
from grbray.simulation.bursts import add_burst
from grbray.simulation.sources import Burst
from grbray.sky.directions import longitude_latitude, separations, unit_vectors
from grbray.sky.prior import SkyPrior
from grbray.sky.time import Instant, utc_to_agile
from grbray.sky.windows import FARTHEST, Window
from grbray.stages.models import load_model
from grbray.stages.search_data import Stretches
from grbray.stages.search_trigger import SearchSettings
from grbray.triggers.read import given_triggers

if TYPE_CHECKING:
    from astropy.coordinates import SkyCoord
    from astropy.time import Time
    from matplotlib.figure import Figure

Number: TypeAlias = float | units.Quantity


@dataclass(frozen=True, eq=False, kw_only=True)
class Pointed(Observation):
    """An observation, with the time and position that it was asked for. Times count from that time."""

    time: float  # AGILE seconds
    ra: float
    dec: float
    error_radius: float
    windows: tuple[Window, ...]
    model: Model | None
    simulated: bool  # whether any of its photons are

    def photons(self, radius: Number = APERTURE_RADIUS) -> QTable:
        """Those in the windows within `radius` degrees."""
        radius = one_number(radius, "radius", "deg", 0, 180)
        offsets = separations(self.events.directions, self._prior.centre)
        kept = (offsets <= radius) & (self._timeline.cell_of(self.events.time) >= 0)
        events = self.events[kept]
        ra, dec = longitude_latitude(events.directions)
        return QTable(
            {
                "time": events.time - self.time,
                "energy": events.energy,
                "ra": ra,
                "dec": dec,
                "offset": offsets[kept],
            },
            units=["s", "MeV", "deg", "deg", "deg"],
            meta={"simulated": self.simulated},
        )

    def exposure(self) -> QTable:
        """Towards the position, in short steps of the windows' live times. It is 0 while out of view."""
        timeline = self._timeline
        start, stop = (edges - self.time for edges in timeline.bins)
        area = off_axis = np.zeros(0)
        if len(start):
            area = View(self._stretch.optics, timeline, SkyPrior.point(self._prior.centre)).row_areas
            off_axis = separations(timeline.history.boresight, self._prior.centre)
        return QTable(
            {
                "start": start,
                "stop": stop,
                "area": area,
                "exposure": area * (stop - start),
                "off_axis": off_axis,
            },
            units=["s", "s", "cm2", "cm2 s", "deg"],
        )

    def plot(self, radius: Number = APERTURE_RADIUS) -> "Figure":
        """The photons on the sky, and in time over the effective area."""
        from grbray.report.observation_figure import observation_figure

        radius = one_number(radius, "radius", "deg", 0.01, 90)
        title = f"{self.instrument}, {Instant(self.time).utc} UTC" + " (simulated photons)" * self.simulated
        return observation_figure(self.photons(radius), self.exposure(), (self.ra, self.dec), radius, title)

    def add_burst(
        self,
        flux: Number,
        duration: Number = 200.0,
        *,
        delay: Number = 0.0,
        index: float | None = None,
        decay: float = 0.0,
        seed: int = 0,
    ) -> "Pointed":
        """A copy with a simulated burst at the position, of `flux` ph/cm²/s from `delay` seconds on.

        It fades as (1 + t / 5 s) ** -decay, and has the spectrum E ** -index.
        """
        burst = Burst(
            self.time + one_number(delay, "delay", "s", -FARTHEST, FARTHEST),
            self.ra,
            self.dec,
            one_number(flux, "flux", "1 / (cm2 s)", 0, 1e6),
            one_number(duration, "duration", "s", 1e-6, FARTHEST),
            None if index is None else one_number(index, "index", "", 0, 10),
            one_number(decay, "decay", "", 0, 10),
        )
        rng = np.random.default_rng(int(one_number(seed, "seed", "", 0, 2**53)))
        return replace(self, events=add_burst(self, burst, rng, self.by_energy).events, simulated=True)

    def search(self) -> Record:
        """What `grbray.search` would find in these photons: `.result` is its row, `.windows` the windows'."""
        return record_of(
            analyse_trigger(self._stretch, Trigger(self.time, self._prior, self.windows), self.model)
        )

    @cached_property
    def _prior(self) -> SkyPrior:
        return SkyPrior.circle(self.ra, self.dec, self.error_radius, resolution=self.response.resolution)

    @cached_property
    def _stretch(self) -> Stretch:
        return Stretch(self)

    @cached_property
    def _timeline(self) -> Timeline:
        return Timeline(self.pointing, self.time, self.windows)


def observe(
    archive: Archive | storage.Location | Sequence[storage.Location],
    time: "Time | str | float",
    ra: "SkyCoord | Number | str",
    dec: Number | str | None = None,
    *,
    error_radius: Number = 0.0,
    window: str | Iterable[Any] | None = None,
    model: storage.Location | None = None,
    irf: storage.Location | None = None,
) -> Pointed:
    """The data that a search of this trigger would read. The arguments are those of `grbray.search`.

    >>> seen = grbray.observe(archive, time, ra, dec, window="0:200")
    >>> seen.photons(radius=5).colnames
    ['time', 'energy', 'ra', 'dec', 'offset']
    >>> bool(seen.exposure()["exposure"].sum() > 2e4 * units.Unit("cm2 s"))
    True
    >>> figure = seen.plot()
    >>> bursts = [seen.add_burst(0.05, duration=1, delay=100, seed=seed) for seed in range(3)]
    >>> [one.search().result.sigma > 5 for one in bursts]
    [True, True, True]
    """
    settings = SearchSettings.preset(window=window)
    (row,) = given_triggers(None, time, ra, dec, error_radius).table
    instant = float(utc_to_agile([row["trigger_time"]])[0])
    uncertainty = float(row["time_uncertainty"])
    windows, searched = settings.windows_for(uncertainty), settings.searched(instant, uncertainty)
    source = archive if isinstance(archive, Archive) else Archive(archive)
    source = source.towards(unit_vectors(row["ra"], row["dec"]), *searched)
    if not source.covered(*searched):
        raise GrbrayError(f"{source.name} has no data for the windows of {row['trigger_time']}")
    observation = Stretches(irf).around(source, searched, settings.background_seconds)[0].observation
    return Pointed(
        **{field.name: getattr(observation, field.name) for field in fields(observation)},
        time=instant,
        ra=float(row["ra"]),
        dec=float(row["dec"]),
        error_radius=float(row["error_radius"]),
        windows=windows,
        model=load_model(model) if source.instrument.has_network else None,
        simulated=source.is_simulated,
    )
