"""The tail of a weighted sum of independent counts, by Fourier transform of its tilted distribution."""

import numpy as np

_TYPICAL_LEVELS, _MOST_LEVELS = 128, 4096  # to which weights are rounded


def tail_chance(weights: np.ndarray, seen: np.ndarray, means: np.ndarray, squares: np.ndarray) -> float:
    """That Σ weights · counts reaches Σ weights · seen.

    Each count is of photons whose chances add up to `means`, and their squares to `squares`.
    It is taken for the binomial with that mean and variance.
    """
    from scipy.optimize import brentq
    from scipy.special import expit, logit

    # The scale suits the weights that carry the variance, so that a few rare large ones do not blur them.
    typical = np.sqrt(np.average(weights**2, weights=weights**2 * means))
    levels = np.round(weights / max(typical / _TYPICAL_LEVELS, weights.max() / _MOST_LEVELS))
    total, chances = float(levels @ seen), np.clip(squares / means, 1e-12, 1 - 1e-9)
    trials = means / chances
    if total == 0:
        return 1.0

    def excess(tilt: float) -> float:
        return float((trials * levels) @ expit(logit(chances) + tilt * levels)) - total

    steepest = 60 / levels[levels > 0].min()
    tilt = 0.0 if excess(0) >= 0 else steepest if excess(steepest) <= 0 else brentq(excess, 0, steepest)
    tilted = expit(logit(chances) + tilt * levels)
    width = np.sqrt((trials * levels**2) @ (tilted * (1 - tilted)))
    size = 2 ** int(np.ceil(np.log2(24 * width + 8 * levels.max())))
    phases = -2j * np.pi * np.arange(size // 2 + 1) / size
    logs = sum(
        count * np.log1p(chance * np.expm1(phases * level))
        for count, chance, level in zip(trials, tilted, levels, strict=True)
    )
    # The transform wraps around, so the sum is counted from its observed value.
    mass = np.fft.irfft(np.exp(logs - phases * total), size)
    if tilt == 0:
        return (
            1.0 if excess(0) > 8 * width else float(np.clip(mass[: size // 2 + int(excess(0))].sum(), 0, 1))
        )
    scale = trials @ np.logaddexp(np.log1p(-chances), np.log(chances) + tilt * levels) - tilt * total
    return float(np.clip(np.exp(scale) * (mass[: size // 2] @ np.exp(-tilt * np.arange(size // 2))), 0, 1))
