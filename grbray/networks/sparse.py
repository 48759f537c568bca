"""A network on a CPU, by following only what differs from an empty map. The outputs are those of Keras.

Smoothing and the first convolution together are one stamp for each photon. In later layers most
activations are zero or still equal the empty map's, and cost nothing.
"""

from typing import NamedTuple

import numba
import numpy as np

from grbray.maps.grid import GRID
from grbray.networks.architecture import LOGIT_SCALE, Architecture

_LARGEST_SIZE = GRID.size
_GROUP = 4  # channels that are added in one pass over the sums


class _Layer(NamedTuple):
    # What a unit input adds around it: (kernel row, column within the stride, channel, output column, filter)
    stamp: np.ndarray
    margin: int  # how far the smoothing reaches beyond the kernel
    empty: np.ndarray  # each filter's value on an empty map, before the ReLU
    pool: int
    size: int  # of the output, after pooling


class _Changes(NamedTuple):
    """Map i differs from an empty one by `values[offsets[i] : offsets[i + 1]]`, a row for each place."""

    offsets: np.ndarray
    rows: np.ndarray
    columns: np.ndarray
    values: np.ndarray  # by place and channel


class SparseNetwork:
    def __init__(self, architecture: Architecture, weights: list[np.ndarray]) -> None:
        self._architecture, self._layers = architecture, []
        weights = [np.asarray(array, np.float32) for array in weights]
        pairs = list(zip(weights[::2], weights[1::2], strict=True))
        resting, smoothing = np.zeros(architecture.channels), architecture.smoothing
        steps = zip(architecture.convolutions, pairs, architecture.feature_sizes, strict=False)
        for layer, (kernel, bias), size in steps:
            empty = (bias + resting @ kernel.sum(axis=(0, 1), dtype=float)).astype(np.float32)
            stamp = _stamp(kernel, smoothing, layer.stride_on(size))
            size = layer.output_size(size)
            self._layers.append(_Layer(stamp, len(smoothing) // 2, empty, layer.pool, size))
            resting, smoothing = np.maximum(empty, 0), np.ones(1)
        (kernel, bias), *self._dense = pairs[len(self._layers) :]
        features = np.tile(resting, size**2)
        self._first, self._level = kernel[: len(features)], kernel[len(features) :].sum(axis=0)
        self._first_on_empty = (bias + features.astype(float) @ self._first).astype(np.float32)

    def __call__(self, inputs: list[np.ndarray]) -> np.ndarray:
        """Each map's logit, from the arrays of `Encoder.encode`."""
        cells, amplitudes, level = inputs
        compact = self._architecture.family == "compact"
        maps, slots = np.nonzero(amplitudes)
        values = amplitudes[maps, slots, None]
        changes = _Changes(
            np.searchsorted(maps, np.arange(len(cells) + 1)),
            *np.divmod(cells[maps, slots], np.int32(self._architecture.size)),
            values * self._architecture.gains(level)[maps] if compact else values,
        )
        for layer in self._layers:
            changes = _convolve(changes, layer)
        x = _flatten(changes, layer.size) @ self._first + level * self._level + self._first_on_empty
        for kernel, bias in self._dense:
            x = np.maximum(x, 0) @ kernel + bias
        return LOGIT_SCALE * x[:, 0] if compact else x[:, 1] - x[:, 0]


def _stamp(kernel: np.ndarray, smoothing: np.ndarray, stride: int) -> np.ndarray:
    for axis in (0, 1):
        kernel = np.apply_along_axis(np.convolve, axis, kernel.astype(float), smoothing)
    width, _, channels, filters = kernel.shape
    padded = np.pad(kernel, [(0, 0), (0, -width % stride), (0, 0), (0, 0)])
    by_phase = padded.reshape(width, -1, stride, channels, filters)[:, ::-1]
    return np.ascontiguousarray(by_phase.transpose(0, 2, 3, 1, 4), np.float32)


@numba.njit(cache=True, fastmath=True, nogil=True, error_model="numpy")
def _convolve(changes: _Changes, layer: _Layer) -> _Changes:
    """Convolution, ReLU and max pooling."""
    offsets, rows, columns, values = changes
    stamp, margin, empty, pool, size = layer
    width, stride, channels, taps, filters = stamp.shape
    side, n_maps = size * pool, len(offsets) - 1
    room = n_maps * size * size
    out_offsets, out_values = np.zeros(n_maps + 1, np.int64), np.empty((room, filters), np.float32)
    out_rows, out_columns = np.empty(room, np.int32), np.empty(room, np.int32)
    sums, touched = np.zeros(side * side * filters, np.float32), np.zeros((size, size), np.bool_)
    flat, resting = stamp.ravel(), np.maximum(empty, np.float32(0))
    active, amounts = np.empty(channels + _GROUP, np.uint64), np.empty(channels + _GROUP, np.float32)
    # Division is slow.
    strides, pools = np.arange(_LARGEST_SIZE + width + stride) // stride, np.arange(side) // pool
    filled = 0
    for index in range(n_maps):
        highest, lowest = size, -1
        for place in range(offsets[index], offsets[index + 1]):
            count = 0
            for channel in range(channels):
                active[count], amounts[count] = channel * taps * filters, values[place, channel]
                count += amounts[count] != 0
            y, x = rows[place] + margin, columns[place] + margin
            top, bottom = strides[max(y - width + stride, 0)], min(strides[y] + 1, side)
            left, right = strides[max(x - width + stride, 0)], min(strides[x] + 1, side)
            if count == 0 or top >= bottom or left >= right:
                continue
            for extra in range(count, count + _GROUP - 1):
                active[extra], amounts[extra] = 0, 0
            highest, lowest = min(highest, pools[top]), max(lowest, pools[bottom - 1])
            for row in range(pools[top], pools[bottom - 1] + 1):
                for column in range(pools[left], pools[right - 1] + 1):
                    touched[row, column] = True
            phase, tap = x - strides[x] * stride, left - strides[x] + taps - 1
            # Unsigned indices spare the checks for negative ones, and let the loop vectorise.
            length = np.uint64((right - left) * filters)
            for group in range(0, count, _GROUP):
                a, b, c, d = amounts[group], amounts[group + 1], amounts[group + 2], amounts[group + 3]
                for row in range(top, bottom):
                    target = np.uint64((row * side + left) * filters)
                    source = np.uint64(
                        (((y - row * stride) * stride + phase) * channels * taps + tap) * filters
                    )
                    p, q = source + active[group], source + active[group + 1]
                    r, s = source + active[group + 2], source + active[group + 3]
                    for k in range(length):
                        sums[target + k] += (
                            a * flat[p + k] + b * flat[q + k] + c * flat[r + k] + d * flat[s + k]
                        )
        for y in range(highest, lowest + 1):
            for x in range(size):
                if not touched[y, x]:
                    continue
                touched[y, x], out_rows[filled], out_columns[filled] = False, y, x
                for k in range(np.uint64(filters)):
                    out_values[filled, k] = -3e38
                for row in range(y * pool, y * pool + pool):
                    for column in range(x * pool, x * pool + pool):
                        target = np.uint64((row * side + column) * filters)
                        for k in range(np.uint64(filters)):
                            out_values[filled, k] = max(out_values[filled, k], sums[target + k])
                            sums[target + k] = 0
                for k in range(np.uint64(filters)):
                    out_values[filled, k] = max(out_values[filled, k] + empty[k], np.float32(0)) - resting[k]
                filled += 1
        out_offsets[index + 1] = filled
    return _Changes(out_offsets, out_rows[:filled], out_columns[:filled], out_values[:filled])


@numba.njit(cache=True, nogil=True)
def _flatten(changes: _Changes, size: int) -> np.ndarray:
    offsets, rows, columns, values = changes
    dense = np.zeros((len(offsets) - 1, size, size, values.shape[1]), np.float32)
    for index in range(len(dense)):
        for place in range(offsets[index], offsets[index + 1]):
            for channel in range(values.shape[1]):
                dense[index, rows[place], columns[place], channel] = values[place, channel]
    return dense.reshape(len(dense), -1)
