"""How many of a list of photons are a source's, given each one's odds for one source photon."""

import numpy as np

STRONG = 4.5  # in log likelihood: an excess that stands on its own, at 3σ
_STEPS = 30


def fit_count(odds: np.ndarray, efficiency: float = 1.0) -> tuple[np.ndarray, np.ndarray]:
    """The N that maximises Σ log(1 + N odds) - efficiency · N along the last axis, and that maximum."""
    count = np.zeros(odds.shape[:-1])
    for _ in range(_STEPS):
        shares = odds / (1 + count[..., None] * odds)
        total = shares.sum(axis=-1)
        # Newton's method on 1 / total, which is concave and nearly straight, so it cannot overshoot.
        step = total * (total / efficiency - 1) / np.maximum((shares**2).sum(axis=-1), 1e-300)
        count = np.maximum(count + step, 0)
        if np.all((np.abs(step) < 1e-4 * count) | (count == 0)):
            break
    return count, np.log1p(count[..., None] * odds).sum(axis=-1) - efficiency * count


def memberships(odds: np.ndarray, count: float) -> np.ndarray:
    """Each photon's chance of being the source's."""
    return count * odds / (1 + count * odds)
