"""The background model of single maps against a real empty field."""

from pathlib import Path

import numpy as np
from scipy import stats

from grbray.maps.conditions import G_ISO_UNIT, MeasuredBackground
from grbray.sky.directions import cone_solid_angle
from grbray.stats.totals import law_of

VELA_RADIUS = 4.0


def empty_flight_field(reference: Path) -> dict:
    """Each hour's count against the law that the hours before it predict, and the photons' spread."""
    stem = reference / "flight" / "VELA_2018dq1_3600s_emin100_emax10000_r4_empty.ap"
    _, _, exposure, counts = np.loadtxt(stem, usecols=range(4), unpack=True)
    exposure, counts = (
        exposure[exposure > 0] * cone_solid_angle(VELA_RADIUS),
        counts[exposure > 0],
    )
    at_least, beyond = [], []
    for hour in range(1, len(counts)):
        earlier = np.cumsum(counts[hour - 1 :: -1])
        length = max(np.searchsorted(earlier, 10) + 1, 6)
        if length <= hour:
            law = law_of(
                MeasuredBackground(int(earlier[length - 1]), exposure[hour - length : hour].sum()),
                exposure[hour],
            )
            tail = stats.nbinom(law.shape, 1 / (1 + law.alpha)).sf([counts[hour] - 1, counts[hour]])
            at_least.append(tail[0])
            beyond.append(tail[1])
    # A p-value drawn between the two is uniform if the law is right; take its expected share below a level.
    high, low = np.array(at_least), np.array(beyond)
    shares = {
        f"p<{level}": np.clip((level - low) / (high - low), 0, 1).mean() / level
        for level in (0.1, 0.01, 0.00135)
    }
    mean = counts.sum() / exposure.sum() * exposure
    offsets = np.loadtxt(f"{stem}.ph", usecols=7)
    return {
        "hours": len(high),
        "g_iso": counts.sum() / exposure.sum() / G_ISO_UNIT,
        **shares,
        "variance/Poisson": ((counts - mean) ** 2).sum() / mean.sum(),
        "isotropy KS p": stats.kstest((offsets / VELA_RADIUS) ** 2, "uniform").pvalue,
    }
