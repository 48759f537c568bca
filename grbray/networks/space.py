"""The architectures that a sweep may try, and the choice among those that it has tried."""

from collections.abc import Callable, Sequence
from typing import Annotated, Any

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, PositiveFloat, PositiveInt

from grbray.networks.architecture import Architecture, Family

TOLERANCE = 0.005  # a network that needs this much more flux than the best counts as equally good
Integers = Annotated[tuple[PositiveInt, ...], Field(min_length=1)]
Depths = Annotated[tuple[Annotated[int, Field(ge=0, le=16)], ...], Field(min_length=1)]
Numbers = Annotated[tuple[PositiveFloat, ...], Field(min_length=1)]
Chooser = Callable[[str, Sequence[Any]], Any]


class Space(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    family: Family
    crop: Numbers
    pixel: Numbers
    convolutional_layers: Depths
    filters: Integers
    kernel: Integers
    stride: Integers
    pool: Integers
    dense_layers: Depths
    units: Integers
    epochs: Integers
    batch_size: Integers
    learning_rate: Numbers
    max_multiply_adds: PositiveInt
    training_maps: int = Field(ge=1, le=5_000_000)
    validation_maps: int = Field(ge=3000, le=1_000_000)
    gpus_per_trial: float = Field(gt=0, le=1)

    def draw(self, choose: Chooser) -> Architecture | None:
        """The architecture that the choices make, or None if it is impossible or too costly."""

        def pick(name: str, layer: object = "") -> Any:
            return choose(f"{name}{layer}", getattr(self, name))

        values = {name: pick(name) for name in ("crop", "pixel", "epochs", "batch_size", "learning_rate")}
        values["convolutions"] = [
            {name: pick(name, layer) for name in ("filters", "kernel", "stride", "pool")}
            for layer in range(pick("convolutional_layers"))
        ]
        values["dense"] = [pick("units", layer) for layer in range(pick("dense_layers"))]
        try:
            architecture = Architecture(family=self.family, **values)
        except ValueError:
            return None
        blind = any(layer.stride > layer.kernel for layer in architecture.convolutions)
        usable = (
            architecture.multiply_adds <= self.max_multiply_adds
            and architecture.batch_size <= self.training_maps
        )
        return architecture if usable and not blind else None


def pareto_front(flux_ratio: np.ndarray, cost: np.ndarray) -> np.ndarray:
    """Which trials no other beats in one of sensitivity and cost while matching it in the other."""
    order = np.lexsort((flux_ratio, cost))
    best_so_far = np.minimum.accumulate(np.append(np.inf, flux_ratio[order]))
    front = np.zeros(len(order), bool)
    front[order] = flux_ratio[order] < best_so_far[:-1]
    return front


def choose_winner(flux_ratio: np.ndarray, cost: np.ndarray) -> int:
    """The cheapest trial on the front that is as good as the best."""
    eligible = pareto_front(flux_ratio, cost) & (flux_ratio <= flux_ratio.min() + TOLERANCE)
    return int(np.where(eligible, cost, np.inf).argmin())
