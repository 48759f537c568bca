"""Network architectures as plain data, which needs no Keras."""

from math import prod
from operator import not_
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PositiveFloat,
    PositiveInt,
    model_validator,
)

from grbray.maps.grid import GRID

MAX_PARAMETERS = 100_000_000
SMOOTHING_WIDTH = 2.0  # degrees: the Gaussian of the paper's input
SMOOTHING_RADIUS = 6.0  # where it is cut
LOGIT_SCALE = 8.0  # of a compact network's output. Its errors count in full up to here, and relatively beyond
# A compact network is told of the background's level: log(counts per sr / TYPICAL_DENSITY) / LEVEL_STEP.
TYPICAL_DENSITY, LEVEL_STEP = 3.0, 3.0

Family = Annotated[Literal["compact", "paper"], BeforeValidator(lambda name: str(name).lower())]


class Convolution(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    filters: int = Field(ge=1, le=512)
    kernel: int = Field(ge=1)
    stride: int = Field(1, ge=1)
    pool: int = Field(1, ge=1)  # max pooling after the convolution; 1 is none

    def stride_on(self, size: int) -> int:
        """All strides that are too long to be taken are the same."""
        return min(self.stride, size - self.kernel + 1)

    def output_size(self, size: int) -> int:
        return ((size - self.kernel) // self.stride + 1) // self.pool


class Architecture(BaseModel):
    """A `compact` network sees counts and the background, and learns the log likelihood ratio.

    A `paper` network sees a smoothed intensity map, and learns the labels by cross-entropy.
    """

    model_config = ConfigDict(frozen=True, extra="forbid")

    family: Family
    crop: float = Field(gt=0, le=2 * GRID.half_width)  # side of the central square, in degrees
    pixel: float = Field(gt=0)  # degrees; with a fovea, the mean
    # These two are left out of a description when unset, since a model's digest is that of its description.
    # Pixels are finest within this many degrees of the centre, and grow in proportion beyond.
    fovea: float | None = Field(None, ge=1, le=100, exclude_if=not_)
    # A channel for each knee, in which a photon counts for log(1 + knee / background counts per sr).
    knees: tuple[Annotated[PositiveFloat, Field(le=1e6)], ...] = Field((), max_length=8, exclude_if=not_)
    convolutions: tuple[Convolution, ...] = Field(max_length=16)
    dense: tuple[PositiveInt, ...] = Field(max_length=16)
    epochs: int = Field(ge=1, le=1000)
    batch_size: int = Field(ge=1, le=16384)
    learning_rate: float = Field(gt=0, le=1)

    @model_validator(mode="after")
    def _fits(self) -> Self:
        if self.pixel % GRID.pixel or self.crop % self.pixel or self.crop % (2 * GRID.pixel):
            raise ValueError(
                "pixel must be a multiple of 0.5°, and crop a whole number of pixels and of degrees"
            )
        if self.knees and self.family == "paper":
            raise ValueError("a paper network is not told of the background, so it has no knees")
        if self.fovea and self.family == "paper":
            raise ValueError("a paper network smooths its map, which needs even pixels and no fovea")
        if min(self.feature_sizes) < 1:
            raise ValueError(f"the convolutions shrink a map of {self.size} pixels to nothing")
        if self.parameters > MAX_PARAMETERS:
            raise ValueError(f"{self.parameters:,} parameters are over the limit of {MAX_PARAMETERS:,}")
        return self

    @property
    def size(self) -> int:
        return round(self.crop / self.pixel)

    @property
    def shape(self) -> str:
        """The layers in a line: conv 8x4/2 has 8 filters of size 4 and stride 2."""
        layers = []
        for layer, size in zip(self.convolutions, self.feature_sizes, strict=False):
            stride = layer.stride_on(size)
            layers.append(
                f"conv {layer.filters}x{layer.kernel}/{stride}" + f" pool {layer.pool}" * (layer.pool > 1)
            )
        pixels = f"{self.size} px of {self.pixel:g} deg" + " on average" * bool(self.fovea)
        return ", ".join([pixels, *layers, *(f"dense {units}" for units in self.dense)])

    def cells_along(self, offsets: np.ndarray) -> np.ndarray:
        """The input's row or column, for degrees from the centre along that axis."""
        half = self.crop / 2
        if self.fovea:
            offsets = half * np.arcsinh(offsets / self.fovea) / np.arcsinh(half / self.fovea)
        return (half + offsets) // self.pixel

    @property
    def feature_sizes(self) -> list[int]:
        sizes = [self.size]
        for convolution in self.convolutions:
            sizes.append(convolution.output_size(sizes[-1]))
        return sizes

    @property
    def channels(self) -> int:
        """Of the input image. Several let a photon count for more when the background is low."""
        return (len(self.knees) or 2) if self.family == "compact" else 1

    def gains(self, level: Any, ops: Any = np) -> Any:
        """What a photon adds to each channel of a compact network, in numpy or in Keras's `ops`."""
        if not self.knees:
            return ops.concatenate([ops.ones_like(level), level], axis=-1)
        contrasts = np.float32(np.divide(self.knees, TYPICAL_DENSITY))
        return ops.log1p(ops.exp(-LEVEL_STEP * level) * contrasts) / LEVEL_STEP

    @property
    def smoothing(self) -> np.ndarray:
        """The input's smoothing along one axis: a Gaussian that peaks at 1, or for a compact network none."""
        reach = int(SMOOTHING_RADIUS / self.pixel) if self.family == "paper" else 0
        return np.exp(-0.5 * (np.arange(-reach, reach + 1) * self.pixel / SMOOTHING_WIDTH) ** 2)

    @property
    def smoothing_matrix(self) -> np.ndarray:
        kernel = self.smoothing
        bands = (weight * np.eye(self.size, k=lag) for lag, weight in enumerate(kernel, -(len(kernel) // 2)))
        return np.sum(list(bands), axis=0).astype(np.float32)

    def _layers(self) -> list[tuple[tuple[int, ...], int]]:
        """For each layer, the shape of its kernel and how often a map uses it."""
        compact, channels = self.family == "compact", self.channels
        layers: list[tuple[tuple[int, ...], int]] = []
        for convolution, size in zip(self.convolutions, self.feature_sizes, strict=False):
            places = ((size - convolution.kernel) // convolution.stride + 1) ** 2
            layers.append(((convolution.kernel, convolution.kernel, channels, convolution.filters), places))
            channels = convolution.filters
        width = self.feature_sizes[-1] ** 2 * channels + compact
        for units in (*self.dense, 2 - compact):
            layers.append(((width, units), 1))
            width = units
        return layers

    @property
    def weight_shapes(self) -> list[tuple[int, ...]]:
        """Each layer's kernel and then its bias, as Keras orders them."""
        return [shape for kernel, _ in self._layers() for shape in (kernel, kernel[-1:])]

    @property
    def parameters(self) -> int:
        return sum(map(prod, self.weight_shapes))

    @property
    def multiply_adds(self) -> int:
        """For one map: the cost of inference, free of timing noise."""
        return sum((prod(kernel) + kernel[-1]) * uses for kernel, uses in self._layers())

    @property
    def seconds_per_map(self) -> float:
        """For planning: scoring a usual map on one core, to a factor of two for both shipped designs."""
        return 6e-12 * self.multiply_adds


PAPER = Architecture(
    family="paper",
    crop=50,
    pixel=0.5,
    convolutions=(
        Convolution(filters=20, kernel=12, pool=2),
        Convolution(filters=20, kernel=5),
        Convolution(filters=20, kernel=5),
        Convolution(filters=20, kernel=5, pool=2),
    ),
    dense=(1000,),
    epochs=5,
    batch_size=200,
    learning_rate=1e-3,
)

COMPACT = Architecture(
    family="compact",
    crop=40,  # the PSF's reach: in a short window, a photon anywhere within it is a detection
    pixel=2,
    fovea=3,
    knees=(0.1, 3, 100, 3000),
    convolutions=(Convolution(filters=8, kernel=4, stride=2), Convolution(filters=16, kernel=3, stride=2)),
    dense=(48, 24),
    epochs=4,
    batch_size=256,
    learning_rate=4e-3,
)
