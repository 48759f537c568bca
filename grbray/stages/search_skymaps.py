"""A search's products on the sky: limits by position, and a detection's posterior."""

import numpy as np
from astropy.table import Table

from grbray import storage
from grbray.analysis.columns import masked_column
from grbray.analysis.position import Position
from grbray.analysis.search_columns import SEARCH_COLUMNS
from grbray.analysis.sky_limits import SkyLimits
from grbray.sky.directions import longitude_latitude
from grbray.sky.prior import SkyPrior
from grbray.sky.time import Instant
from grbray.stages.records import FORMAT_VERSION
from grbray.tables import write_table

SKYMAPS = "skymaps"


def write_sky_products(
    folder: str,
    row: int,
    time: float,
    labels: dict[str, str],
    limits: tuple[SkyPrior, SkyLimits] | None,
    position: Position | None,
) -> None:
    """Those of an earlier run go, since the archive may have changed. `labels` go into the headers."""
    limits_path, posterior_path = (
        storage.join(folder, SKYMAPS, f"row{row}-{kind}.fits") for kind in ("limits", "posterior")
    )
    if limits:
        write_table(Table(_limit_columns(*limits), meta=labels), limits_path)
    elif storage.exists(limits_path):
        storage.remove(limits_path)
    if position:
        from grbray.sky.healpix import SkyMap

        sky = SkyMap.of_points(*position.smoothed())
        storage.write_bytes(posterior_path, sky.to_fits(Instant(time), {**labels, "FORMATV": FORMAT_VERSION}))
    elif storage.exists(posterior_path):
        storage.remove(posterior_path)


def _limit_columns(prior: SkyPrior, limits: SkyLimits) -> dict[str, np.ndarray]:
    ra, dec = longitude_latitude(prior.directions)
    values = {"ra": ra, "dec": dec, "probability": prior.weights, **vars(limits)}
    return {name: masked_column(column, *SEARCH_COLUMNS[name]) for name, column in values.items()}
