"""The null of a search: every photon keeps its direction and energy, and only its time is redrawn.

Time is divided into cells, of which each window is a run. A photon falls in a window with a chance q. A burst
of contrast r at that photon makes it q (1 + r) / (1 + q r), and the likelihood ratio of such a draw is
Π (1 + r) over the window's photons, divided by Π (1 + q r) over all photons.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numba
import numpy as np

from grbray.stats.footprints import HUGE, Footprints, log_products, transposed
from grbray.stats.lanes import add_scaled, load, multiply, store
from grbray.stats.sampler import LADDER_SIGMAS, Draws, log_sum_exp
from grbray.stats.templates import FLUX_LAW_POWER

_RUNGS = len(LADDER_SIGMAS)


class Arrivals(NamedTuple):
    """Many samples. Sample s has the `photons[offsets[s] : offsets[s + 1]]` in those `cells`."""

    offsets: np.ndarray
    photons: np.ndarray
    cells: np.ndarray


@dataclass(frozen=True, eq=False)
class Bursts:
    """A burst's contrast at photon i is fluxes[window, k, rung] gains[spectrum, i] psf[i, k]."""

    footprints: Footprints
    gains: np.ndarray
    fluxes: np.ndarray
    first_cells: np.ndarray  # by window
    stop_cells: np.ndarray
    window_weights: np.ndarray
    position_weights: np.ndarray  # by window and position; each row adds up to 1

    @cached_property
    def log_rung_weights(self) -> np.ndarray:
        """By window and rung, from the flux law."""
        fluxes = self.fluxes[np.arange(len(self.fluxes)), self.position_weights.argmax(axis=1)]
        shares = fluxes**FLUX_LAW_POWER * (np.gradient(np.log(fluxes), axis=-1) + 1e-9)
        return np.log(shares / shares.sum(axis=-1, keepdims=True))

    def combined(self, window_scores: np.ndarray) -> np.ndarray:
        """The log of the weighted mean over windows, which are the last axis."""
        return log_sum_exp(window_scores + np.log(self.window_weights))


@dataclass(frozen=True, eq=False)
class TimeNull:
    bursts: Bursts
    chances: np.ndarray  # by photon and cell; what is left of 1 lies outside every window

    @cached_property
    def _cumulative(self) -> np.ndarray:
        return np.pad(self.chances.cumsum(axis=1), [(0, 0), (1, 0)])

    @cached_property
    def _log_coefficients(self) -> np.ndarray:
        """Each position's weight over its Π (1 + q r), by window, spectrum, position and rung."""
        bursts = self.bursts
        chances = (self._cumulative[:, bursts.stop_cells] - self._cumulative[:, bursts.first_cells]).T
        normalisers = [
            [log_products(bursts.footprints, gains * in_window, fluxes) for gains in bursts.gains]
            for in_window, fluxes in zip(chances, bursts.fluxes, strict=True)
        ]
        weights = np.maximum(bursts.position_weights / len(bursts.gains), 1e-300)
        return np.log(weights)[:, None, :, None] - np.array(normalisers)

    @cached_property
    def _coefficients(self) -> np.ndarray:
        return np.exp(self._log_coefficients)

    @cached_property
    def _by_position(self) -> Footprints:
        return transposed(self.bursts.footprints, self.bursts.fluxes.shape[1])

    def judge(self, arrivals: Arrivals) -> Draws[Arrivals]:
        """With the log likelihood ratio of each window as the scores."""
        bursts = self.bursts
        log_ratios = _log_ratios(
            arrivals,
            bursts.footprints,
            bursts.gains,
            bursts.fluxes,
            bursts.first_cells,
            bursts.stop_cells,
            self._coefficients,
            self._log_coefficients,
        )
        by_rung = bursts.combined(log_ratios.transpose(0, 2, 1))
        return Draws(arrivals, by_rung, log_sum_exp(log_ratios + bursts.log_rung_weights))

    def draw(self, rng: np.random.Generator, rungs: np.ndarray) -> Draws[Arrivals]:
        bursts, count = self.bursts, len(rungs)
        windows, positions = np.divmod(
            rng.choice(
                bursts.position_weights.size,
                count,
                p=(bursts.window_weights[:, None] * bursts.position_weights).ravel(),
            ),
            bursts.position_weights.shape[1],
        )
        drawn = _draw(
            int(rng.integers(2**63)),
            self._cumulative,
            self._by_position,
            bursts.gains,
            rng.integers(len(bursts.gains), size=count),
            positions,
            np.where(rungs < 0, 0, bursts.fluxes[windows, positions, rungs]),
            bursts.first_cells[windows],
            bursts.stop_cells[windows],
        )
        return self.judge(Arrivals(*drawn))


@numba.njit(cache=True, nogil=True)
def _draw(
    seed: int,
    cumulative: np.ndarray,
    by_position: Footprints,
    gains: np.ndarray,
    spectra: np.ndarray,
    positions: np.ndarray,
    fluxes: np.ndarray,
    first_cells: np.ndarray,
    stop_cells: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A photon is the burst's with the chance q r / (1 + q r), and otherwise keeps the null's law."""
    np.random.seed(seed % 2**32)  # noqa: NPY002  numba's own generator, which belongs to this thread
    n_photons, in_any = len(cumulative), cumulative[:, -1].copy()
    offsets, picks = np.zeros(len(fluxes) + 1, np.int64), np.empty(n_photons)
    photons, cells, filled = np.empty(n_photons, np.int32), np.empty(n_photons, np.int16), 0
    for sample in range(len(fluxes)):
        for photon in range(n_photons):
            picks[photon] = np.random.random()  # noqa: NPY002
        k = positions[sample]
        for entry in range(by_position.offsets[k], by_position.offsets[k + 1] if fluxes[sample] else 0):
            photon = by_position.positions[entry]
            low, high = cumulative[photon, first_cells[sample]], cumulative[photon, stop_cells[sample]]
            odds = (high - low) * fluxes[sample] * gains[spectra[sample], photon] * by_position.values[entry]
            own = odds / (1 + odds)
            # One uniform number decides both whether the photon is the burst's, and then its cell.
            pick = picks[photon]
            picks[photon] = low + (high - low) * pick / own if pick < own else (pick - own) * (1 + odds)
        if filled + n_photons > len(photons):
            photons, cells = np.concatenate((photons, photons)), np.concatenate((cells, cells))
        for photon in range(n_photons):
            if picks[photon] < in_any[photon]:
                cell = 0
                while cumulative[photon, cell + 1] <= picks[photon]:
                    cell += 1
                photons[filled], cells[filled] = photon, cell
                filled += 1
        offsets[sample + 1] = filled
    return offsets, photons[:filled], cells[:filled]


@numba.njit(cache=True, nogil=True, fastmath={"contract", "nsz"})
def _log_ratios(
    arrivals: Arrivals,
    prints: Footprints,
    gains: np.ndarray,
    fluxes: np.ndarray,
    first_cells: np.ndarray,
    stop_cells: np.ndarray,
    coefficients: np.ndarray,
    log_coefficients: np.ndarray,
) -> np.ndarray:
    """By sample, window and rung. Only the positions that a photon touches differ from an empty window."""
    n_windows, n_spectra, n_positions, _ = coefficients.shape
    n_samples, (offsets, positions, values) = len(arrivals.offsets) - 1, prints
    result, empty = np.empty((n_samples, n_windows, _RUNGS)), coefficients.sum(axis=2).sum(axis=1)
    products, logs = np.ones((n_positions, _RUNGS)), np.zeros((n_positions, _RUNGS))
    touched, is_touched = np.empty(n_positions, np.uint32), np.zeros(n_positions, np.bool_)
    total, beyond = np.empty(_RUNGS), np.empty(_RUNGS)
    for window in range(n_windows):
        amplitudes, log_empty = np.ascontiguousarray(fluxes[window]), np.log(empty[window] + 1e-300)
        for sample in range(n_samples):
            total[:], beyond[:], any_touched = empty[window], -np.inf, False
            for spectrum in range(n_spectra):
                count = 0
                for member in range(arrivals.offsets[sample], arrivals.offsets[sample + 1]):
                    if not first_cells[window] <= arrivals.cells[member] < stop_cells[window]:
                        continue
                    photon = arrivals.photons[member]
                    gain = gains[spectrum, photon]
                    for entry in range(np.uint64(offsets[photon]), np.uint64(offsets[photon + 1])):
                        k, contrast = np.uint32(positions[entry]), gain * values[entry]
                        if not is_touched[k]:
                            is_touched[k], touched[count] = True, k
                            count += 1
                        so_far, rungs = (
                            load(products, k * _RUNGS, _RUNGS),
                            load(amplitudes, k * _RUNGS, _RUNGS),
                        )
                        store(products, k * _RUNGS, add_scaled(so_far, contrast, multiply(so_far, rungs)))
                        if products[k, _RUNGS - 1] > HUGE:
                            for j in range(_RUNGS):
                                logs[k, j] += np.log(products[k, j])
                                products[k, j] = 1
                for place in range(count):
                    k, any_touched = touched[place], True
                    is_touched[k] = False
                    if logs[k, _RUNGS - 1] == 0:
                        for j in range(_RUNGS):
                            total[j] += coefficients[window, spectrum, k, j] * (products[k, j] - 1)
                            products[k, j] = 1
                        continue
                    for j in range(_RUNGS):
                        term = log_coefficients[window, spectrum, k, j] + logs[k, j] + np.log(products[k, j])
                        beyond[j], products[k, j], logs[k, j] = np.logaddexp(beyond[j], term), 1, 0
            for j in range(_RUNGS):
                value = np.log(total[j] + 1e-300) if any_touched else log_empty[j]
                result[sample, window, j] = value if beyond[j] == -np.inf else np.logaddexp(value, beyond[j])
    return result
