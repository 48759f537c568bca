"""The background model of single maps against a real empty field."""

from pathlib import Path

import numpy as np
from scipy import stats

from grbray.maps.conditions import G_ISO_UNIT
from grbray.sky.directions import cone_solid_angle

VELA_RADIUS = 4.0


def empty_flight_field(reference: Path) -> dict:
    """Each hour's count against Poisson's law for one level, and the photons' spread."""
    stem = reference / "flight" / "VELA_2018dq1_3600s_emin100_emax10000_r4_empty.ap"
    _, _, exposure, counts = np.loadtxt(stem, usecols=range(4), unpack=True)
    exposure, counts = (
        exposure[exposure > 0] * cone_solid_angle(VELA_RADIUS),
        counts[exposure > 0],
    )
    mean = counts.sum() / exposure.sum() * exposure
    # A p-value drawn between these two is uniform if the law is right; take its expected share below a level.
    high, low = stats.poisson.sf([counts - 1, counts], mean)
    shares = {
        f"p<{level}": np.clip((level - low) / (high - low), 0, 1).mean() / level
        for level in (0.1, 0.01, 0.00135)
    }
    offsets = np.loadtxt(f"{stem}.ph", usecols=7)
    return {
        "hours": len(high),
        "g_iso": counts.sum() / exposure.sum() / G_ISO_UNIT,
        **shares,
        "variance/Poisson": ((counts - mean) ** 2).sum() / mean.sum(),
        "isotropy KS p": stats.kstest((offsets / VELA_RADIUS) ** 2, "uniform").pvalue,
    }
