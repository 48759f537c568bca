"""The PSF as the likelihood needs it: blurred by the spacing of the positions, and cut by edges."""

from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from grbray.instruments.response import ChannelResponse
from grbray.stats.sampler import LADDER_SIGMAS

NODES = 256  # even in the root of the radius
_DISC_PER_SPACING = 0.6  # the radius of a disc that stands for one position's cell


def share_in_disc(distance: np.ndarray, ring: np.ndarray, disc: float) -> np.ndarray:
    """The share of a ring that lies within a disc whose centre is `distance` from its own."""
    cosine = (distance**2 + ring**2 - disc**2) / np.maximum(2 * distance * ring, 1e-12)
    return np.arccos(np.clip(cosine, -1, 1)) / np.pi


@dataclass(frozen=True, eq=False)
class PsfTable:
    response: ChannelResponse
    radii: np.ndarray  # degrees
    density: np.ndarray  # per sr, by channel, angle and radius

    @cached_property
    def _solid_angles(self) -> np.ndarray:
        return _ring_solid_angles(self.radii)

    @cached_property
    def _rings(self) -> np.ndarray:
        """The share of photons at each radius, by channel, at a middling angle."""
        return self.density[:, self.density.shape[1] // 2] * self._solid_angles

    @cached_property
    def enclosed(self) -> np.ndarray:
        """The share of photons within each radius, by channel."""
        return self._rings.cumsum(axis=1)

    def rows(self, channels: np.ndarray, off_axis: np.ndarray) -> np.ndarray:
        """Each photon's row of `density`, with its first two axes as one."""
        return channels * len(self.response.psf_angles) + self.response.psf_nodes(off_axis)

    def containment(self, share: float) -> np.ndarray:
        """The radius that holds `share`, by channel."""
        return self.radii[np.minimum((self.enclosed < share).sum(axis=1), NODES - 1)]

    @cached_property
    def _edge(self) -> tuple[np.ndarray, np.ndarray]:
        depths = np.concatenate([-self.radii[:0:-4], self.radii[3::4]])
        inside = np.arccos(np.clip(-depths / np.maximum(self.radii, 1e-9)[:, None], -1, 1)) / np.pi
        return depths, self._rings @ inside

    def inside_edge(self, depth: np.ndarray) -> np.ndarray:
        """The share of photons that stay inside a straight edge, by channel and the source's depth in it."""
        depths, shares = self._edge
        return np.array([np.interp(depth, depths, row) for row in shares])

    def inside_cone(self, distance: np.ndarray, radius: float, channel_shares: np.ndarray) -> np.ndarray:
        """The share of photons that stay in a cone, by the source's distance from its axis."""
        return share_in_disc(distance[:, None], self.radii, radius) @ (channel_shares @ self._rings)

    @cached_property
    def _log_divergences(self) -> tuple[np.ndarray, np.ndarray]:
        """The expected log likelihood ratio, against burst photons, each over the background per sr."""
        log_contrasts = np.linspace(-14, 16, 61)
        excess = np.exp(log_contrasts)[:, None, None] * self.density[:, self.density.shape[1] // 2]
        divergence = ((1 + excess) * np.log1p(excess) - excess) @ self._solid_angles
        return np.log(divergence @ self.response.shares(self.response.indices[0])), log_contrasts

    def ladder(self, background: np.ndarray) -> np.ndarray:
        """The burst photons of each rung, along a new last axis, for a background in counts per sr."""
        log_background = np.log(np.maximum(background, 1e-6))[..., None]
        wanted = np.log(LADDER_SIGMAS**2 / 2) - log_background
        return np.exp(np.interp(wanted, *self._log_divergences) + log_background)


def psf_table(response: ChannelResponse, spacing: float = 0.0) -> PsfTable:
    """For positions `spacing` degrees apart. Spacings are rounded, so that triggers share tables."""
    if spacing < response.resolution / 4:
        return _psf_table(response, 0.0)
    return _psf_table(response, float(2 ** (np.round(4 * np.log2(spacing)) / 4)))


@lru_cache(maxsize=64)
def _psf_table(response: ChannelResponse, spacing: float) -> PsfTable:
    radii = np.linspace(0, 1, NODES) ** 2 * response.psf_radii[-1]
    profiles = response.psf.reshape(-1, len(response.psf_radii))
    density = np.array([np.interp(radii, response.psf_radii, profile) for profile in profiles])
    solid_angles = _ring_solid_angles(radii)
    if spacing:
        overlap = share_in_disc(radii[:, None], radii, _DISC_PER_SPACING * spacing) * solid_angles
        density = density @ (overlap / overlap.sum(axis=1, keepdims=True)).T
    density /= (density @ solid_angles)[:, None]
    return PsfTable(response, radii, density.reshape(*response.psf.shape[:2], NODES))


def _ring_solid_angles(radii: np.ndarray) -> np.ndarray:
    edges = np.concatenate([[0], (radii[1:] + radii[:-1]) / 2, radii[-1:]])
    return -2 * np.pi * np.diff(np.cos(np.radians(edges)))
