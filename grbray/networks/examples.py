"""Simulated maps with what a network should learn from them."""

from dataclasses import dataclass

import numpy as np

from grbray.maps.conditions import G_ISO_UNIT
from grbray.maps.photons import PhotonLists
from grbray.simulation.maps import SimulatedMaps
from grbray.stats.map_likelihood import LikelihoodRatio


@dataclass(frozen=True, eq=False)
class Examples:
    photons: PhotonLists
    density: np.ndarray  # background counts per sr
    scale: np.ndarray  # exposure, over that of the data set's map
    label: np.ndarray  # 1 for a burst
    log_ratio: np.ndarray

    @classmethod
    def of(cls, maps: SimulatedMaps, likelihood: LikelihoodRatio) -> "Examples":
        templates = likelihood.templates
        totals = maps.g_iso.astype(float) * maps.exposure_scale * G_ISO_UNIT * templates.exposure_sum
        values = templates.background_density(totals), maps.exposure_scale, maps.flux > 0
        log_ratio = likelihood.score_each(maps.photons, totals)
        return cls(maps.photons, *(column.astype(np.float32) for column in (*values, log_ratio)))

    def __len__(self) -> int:
        return len(self.photons)

    def targets(self, family: str) -> np.ndarray:
        return self.label if family == "paper" else self.log_ratio
