"""The photons in a trigger's windows, with the background beneath each: what fluxes are measured from."""

from dataclasses import dataclass

import numpy as np

from grbray.analysis.background import Background
from grbray.analysis.optics import MEASURED_PSF
from grbray.sky.directions import separations
from grbray.sky.events import Events
from grbray.stats.acceptance import angles
from grbray.stats.footprints import Footprints, footprints
from grbray.stats.psf import PsfTable


@dataclass(frozen=True, eq=False)
class WindowPhotons:
    events: Events
    channels: np.ndarray
    psf_rows: np.ndarray
    rows: np.ndarray  # of the timeline
    gains: np.ndarray  # a flux times these and the PSF is the burst's rate over the background's

    @classmethod
    def about(cls, background: Background, centre: np.ndarray, margin: float = 0.0) -> "WindowPhotons":
        """Those that a source within `margin` degrees of `centre` may have sent."""
        stretch, numbers = background.stretch, background.on_events
        offsets = separations(stretch.events.directions[numbers], centre)
        return cls._of(background, numbers[offsets <= margin + stretch.optics.reach])

    @classmethod
    def beside_prior(cls, background: Background) -> "WindowPhotons":
        numbers = background.beside(background.stretch.optics.psf.containment(MEASURED_PSF))
        return cls._of(background, numbers[background.cell_of(numbers) >= 0])

    @classmethod
    def _of(cls, background: Background, numbers: np.ndarray) -> "WindowPhotons":
        stretch = background.stretch
        events, channels = stretch.events[numbers], stretch.channels[numbers]
        off_axis = angles(events.directions, stretch.rows_at(events.time))[0]
        rows = np.maximum(np.searchsorted(background.timeline.bins[0], events.time, side="right") - 1, 0)
        return cls(
            events,
            channels,
            stretch.optics.psf.rows(channels, off_axis),
            rows,
            1 / background.beneath(numbers),
        )

    def __len__(self) -> int:
        return len(self.events)

    def __getitem__(self, chosen: np.ndarray) -> "WindowPhotons":
        return WindowPhotons(*(values[chosen] for values in vars(self).values()))

    def during(self, rows: slice) -> np.ndarray:
        return (self.rows >= rows.start) & (self.rows < rows.stop)

    def footprints(self, positions: np.ndarray, psf: PsfTable, share: float = 1.0) -> Footprints:
        return footprints(self.events.directions, self.psf_rows, positions, psf, share)

    def psf_at(self, position: np.ndarray, psf: PsfTable, share: float = 1.0) -> np.ndarray:
        """Per sr, for a source at one position."""
        prints, values = self.footprints(position[None], psf, share), np.zeros(len(self))
        values[np.diff(prints.offsets) > 0] = prints.values
        return values
