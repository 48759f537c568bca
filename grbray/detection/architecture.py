"""Network architectures as plain data, which needs no Keras."""

from typing import Annotated, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, PositiveInt, model_validator

from grbray.instrument.grid import GRID

MAX_PARAMETERS = 100_000_000
SMOOTHING_WIDTH, SMOOTHING_RADIUS = (
    2.0,
    6.0,
)  # degrees: the Gaussian of the paper's input, and where it is cut

Family = Annotated[Literal["compact", "paper"], BeforeValidator(lambda name: str(name).lower())]


class Convolution(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    filters: int = Field(ge=1, le=512)
    kernel: int = Field(ge=1)
    stride: int = Field(1, ge=1)
    pool: int = Field(1, ge=1)  # max pooling after the convolution; 1 is none

    def output_size(self, size: int) -> int:
        return ((size - self.kernel) // self.stride + 1) // self.pool


class Architecture(BaseModel):
    """A `compact` network sees counts and the background, and learns the log likelihood ratio.

    A `paper` network sees a smoothed intensity map, and learns the labels by cross-entropy.
    """

    model_config = ConfigDict(frozen=True, extra="forbid")

    family: Family
    crop: float = Field(gt=0, le=2 * GRID.half_width)  # side of the central square, in degrees
    pixel: float = Field(gt=0)  # degrees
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
            # A stride that is never taken must not make one network look like two.
            stride = min(layer.stride, size - layer.kernel + 1)
            layers.append(
                f"conv {layer.filters}x{layer.kernel}/{stride}" + f" pool {layer.pool}" * (layer.pool > 1)
            )
        return ", ".join(
            [f"{self.size} px of {self.pixel:g} deg", *layers, *(f"dense {units}" for units in self.dense)]
        )

    @property
    def feature_sizes(self) -> list[int]:
        sizes = [self.size]
        for convolution in self.convolutions:
            sizes.append(convolution.output_size(sizes[-1]))
        return sizes

    def _layers(self) -> list[tuple[int, int]]:
        """For each layer, its number of weights and how often a map uses them."""
        compact = self.family == "compact"
        channels, layers = 1 + compact, []
        for convolution, size in zip(self.convolutions, self.feature_sizes, strict=False):
            places = ((size - convolution.kernel) // convolution.stride + 1) ** 2
            layers.append(((convolution.kernel**2 * channels + 1) * convolution.filters, places))
            channels = convolution.filters
        width = self.feature_sizes[-1] ** 2 * channels + compact
        for units in (*self.dense, 2 - compact):
            layers.append(((width + 1) * units, 1))
            width = units
        return layers

    @property
    def parameters(self) -> int:
        return sum(weights for weights, _ in self._layers())

    @property
    def multiply_adds(self) -> int:
        """For one map: the cost of inference, free of timing noise."""
        return sum(weights * uses for weights, uses in self._layers())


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
    crop=24,
    pixel=1,
    convolutions=(Convolution(filters=8, kernel=4, stride=2), Convolution(filters=16, kernel=3, stride=2)),
    dense=(32,),
    epochs=4,
    batch_size=256,
    learning_rate=4e-3,
)
