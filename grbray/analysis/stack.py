"""Many triggers as one: their joint significance, and their mean flux, in one window."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from grbray.analysis.tally import CONTRAST_STEP, Tally
from grbray.stats.counting import p_value_of, sigma_of
from grbray.stats.flux import flux_posterior
from grbray.stats.sampler import MAX_SIGMA
from grbray.stats.weighted_sum import tail_chance

_AIMED_SIGMA = 4.0  # the photons' weights are the best for a common flux of this significance
_PRIOR_PHOTONS = 3  # the weight of the searches' own background against that of the photons outside


@dataclass(kw_only=True, slots=True)
class StackResult:
    window_start: float
    window_stop: float
    n_triggers: int
    n_overlapping: int = 0
    exposure: float | None = None
    p_value: float | None = None
    sigma: float | None = None
    sigma_is_lower_bound: bool | None = None
    flux: float | None = None
    flux_err: float | None = None
    flux_lo: float | None = None
    flux_hi: float | None = None
    flux_ul: float | None = None
    n_burst: float | None = None


def stack_window(start: float, stop: float, tallies: Sequence[Tally]) -> StackResult:
    """The triggers must share no photon of this window."""
    result = StackResult(window_start=start, window_stop=stop, n_triggers=len(tallies))
    if not tallies:
        return result
    bins, places = np.unique(np.concatenate([one.bins for one in tallies]), return_inverse=True)
    seen, means, squares = (
        np.bincount(places, np.concatenate([getattr(one, name) for one in tallies]), len(bins))
        for name in ("seen", "chances", "squares")
    )
    contrasts, seen, means, squares = (
        values[means > 0] for values in (np.exp(CONTRAST_STEP * bins), seen, means, squares)
    )
    exposure = sum(one.exposure for one in tallies)
    p_value, level, dilution = 1.0, 1.0, 1.0
    if len(contrasts):
        p_value = tail_chance(_weights(contrasts, means), seen, means, squares)
        # Over many triggers, even a small error in the background's model would pass for a flux.
        prior = _PRIOR_PHOTONS * (contrasts**2 @ squares) / (contrasts @ means)
        level = float((sum(one.off_exposure for one in tallies) + prior) / (exposure + prior))
        dilution = max(1 - float((contrasts**2 @ squares) / (contrasts**2 @ means)), 0.1)
    flux = flux_posterior(
        lambda fluxes: (
            dilution * (np.log1p(fluxes[..., None] * contrasts / level) @ seen - fluxes * exposure)
        ),
        np.array([(2 * seen.sum() + 20 / dilution) / exposure]),
    )
    result.p_value = max(p_value, float(p_value_of(MAX_SIGMA)))
    result.sigma, result.sigma_is_lower_bound = float(sigma_of(result.p_value)), result.p_value > p_value
    result.flux, result.flux_lo, result.flux_hi = float(flux.best[0]), float(flux.low[0]), float(flux.high[0])
    result.flux_err, result.flux_ul = (result.flux_hi - result.flux_lo) / 2, float(flux.upper_limit[0])
    result.exposure, result.n_burst = exposure, result.flux * exposure
    return result


def _weights(contrasts: np.ndarray, means: np.ndarray) -> np.ndarray:
    """They depend on the pool alone, and not on which of its photons came in the window."""
    fluxes = np.geomspace(1e-3, 1e7, 200) / (contrasts @ means)
    excess = fluxes[:, None] * contrasts
    divergence = ((1 + excess) * np.log1p(excess) - excess) @ means
    return np.log1p(np.interp(_AIMED_SIGMA**2 / 2, divergence, fluxes) * contrasts)
