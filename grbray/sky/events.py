"""Photons with their times."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, eq=False)
class Events:
    """In time order."""

    time: np.ndarray  # AGILE seconds
    directions: np.ndarray  # J2000 unit vectors, of shape (n, 3)
    energy: np.ndarray  # MeV
    event_type: np.ndarray  # from 0, as the response counts them

    def __len__(self) -> int:
        return len(self.time)

    def __getitem__(self, chosen: np.ndarray | slice) -> "Events":
        return Events(
            self.time[chosen], self.directions[chosen], self.energy[chosen], self.event_type[chosen]
        )

    def __add__(self, other: "Events") -> "Events":
        joined = Events(*map(np.concatenate, zip(vars(self).values(), vars(other).values(), strict=True)))
        return joined[np.argsort(joined.time, kind="stable")]
