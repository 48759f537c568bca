"""What is known of a map, apart from its photons. Simulated and real ones share these types."""

from dataclasses import dataclass, field

import numpy as np

from grbray.instruments.agile.response import Response, load_response
from grbray.maps.frame import Frame
from grbray.sky.directions import Field
from grbray.sky.prior import gaussian_width

G_ISO_UNIT = 1e-5  # cts/cm²/s/sr
G_ISO_UNIT_NAME = "1e-5 ct / (cm2 s sr)"  # as astropy reads it
WINDOW_SECONDS = 200.0
PAPER_ERROR_RADIUS = 1.0  # degrees
PLANE_LATITUDE = 10.0  # degrees: the paper's cut
MAX_SEARCH_RADIUS = 22.0  # degrees: farther out, a burst's photons leave the map


@dataclass(frozen=True)
class KnownBackground:
    g_iso: float


@dataclass(frozen=True)
class PositionPrior:
    """Where the burst may lie: a Gaussian about the map centre, or with none the paper's 1° disc."""

    width: float = 0.0  # degrees

    @classmethod
    def from_error(cls, radius: float) -> "PositionPrior":
        """`radius` holds 68%."""
        return cls() if radius <= PAPER_ERROR_RADIUS else cls(gaussian_width(radius, 0.68))

    @property
    def is_wide(self) -> bool:
        return self.width > 0

    def density(self, offsets: np.ndarray) -> np.ndarray:
        """Probability per square degree, at offsets in degrees."""
        if not self.is_wide:
            return (offsets <= PAPER_ERROR_RADIUS) / (np.pi * PAPER_ERROR_RADIUS**2)
        return np.exp(-0.5 * (offsets / self.width) ** 2) / (2 * np.pi * self.width**2)

    def radius(self, fraction: float = 0.98) -> float:
        """The radius that holds `fraction` of the prior, or the widest that can be searched."""
        if not self.is_wide:
            return PAPER_ERROR_RADIUS
        radii = np.linspace(0, MAX_SEARCH_RADIUS, 221)
        outside = np.exp(-0.5 * (radii / self.width) ** 2)
        return float(np.interp(fraction, 1 - outside, radii))


@dataclass(frozen=True, eq=False)
class Conditions:
    exposure: np.ndarray  # cm² s sr, on the 100 x 100 grid
    background: KnownBackground | None = None  # None: condition on the total count
    prior: PositionPrior = field(default_factory=PositionPrior)
    response: Response = field(default_factory=load_response)
    dispersion: bool | None = None  # whether the exposure includes energy dispersion; None: take it as given
    duration: float = WINDOW_SECONDS
    centre: Field | None = None
    other_band: str = ""  # how the photon selection differs from the response's, if it does
    frame: Frame = field(default_factory=Frame)
    # By pixel, the background's intensity over its mean on the exposure. None: it is flat.
    sky_shape: np.ndarray | None = None

    @property
    def background_exposure(self) -> np.ndarray:
        """What the background's photons fall in proportion to, by pixel number."""
        return self.exposure.ravel() * (1.0 if self.sky_shape is None else self.sky_shape)

    @property
    def near_plane(self) -> bool:
        """Whether the positions searched reach the Galactic plane's glow, as far as the centre is known."""
        reach = self.prior.radius() if self.prior.is_wide else 0.0
        return self.centre is not None and abs(self.centre.b) - reach < PLANE_LATITUDE

    @property
    def flux_correction(self) -> float:
        """Exposure without energy dispersion is too low, and would give fluxes that are too high."""
        return 1 / self.response.dispersion_gain if self.dispersion is False else 1.0
