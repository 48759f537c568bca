"""A network on a CPU, by following only what differs from an empty map. The outputs are those of Keras.

Smoothing and the first convolution together are one stamp for each photon. In later layers most
activations are zero or still equal the empty map's, and cost nothing. A small network's time would go on
branches that the processor cannot foresee, so stamps are padded with zeros and never cut at an edge.
"""

from functools import cached_property
from typing import NamedTuple

import numba
import numpy as np

from grbray.networks.architecture import LOGIT_SCALE, Architecture, Convolution
from grbray.networks.encoding import Inputs
from grbray.networks.lone_photons import UNIT_LANES, reach_masks, set_aside
from grbray.stats.lanes import add_scaled, filled, load, maximum, store

_BATCH_MULTIPLY_ADDS, _BATCH_MAPS = 3e8, (32, 4096)
_FILTER_LANES, _ROW_LANES = 8, 32  # taken at once: of one place's filters, and of a row of weights
_FEW_CHANNELS = 8  # up to here, adding zeros costs less than skipping them


class _Convolution(NamedTuple):
    # What a unit input adds: by row and column in the stride, output row, channel, and column with filter
    stamp: np.ndarray
    starts: np.ndarray  # by input row or column: its stamp's start in the sums, and its place in the stride
    reached: np.ndarray  # by input row or column, and tap: the pooled output that it changes, or `size`
    empty: np.ndarray  # each filter's value on an empty map, before the ReLU
    pool: int
    size: int  # of the output, after pooling


class _Dense(NamedTuple):
    kernel: np.ndarray  # by block of units, row, column, channel, and unit in the block
    tilt: np.ndarray  # the weights of the background's level
    empty: np.ndarray
    floor: float  # 0 for a ReLU


class _Small(NamedTuple):
    """A dense layer after the first, whose few inputs are not worth sifting."""

    kernel: np.ndarray
    bias: np.ndarray
    floor: float


class _Changes(NamedTuple):
    """Map i differs from an empty one by `values[offsets[i] : offsets[i + 1]]`, a row for each place."""

    offsets: np.ndarray
    rows: np.ndarray
    columns: np.ndarray
    values: np.ndarray  # by place and channel


class SparseNetwork:
    def __init__(self, architecture: Architecture, weights: list[np.ndarray]) -> None:
        self._architecture = architecture
        self._batch_size = int(np.clip(_BATCH_MULTIPLY_ADDS / architecture.multiply_adds, *_BATCH_MAPS))
        self._convolutions: list[_Convolution] = []
        weights = [np.asarray(array, np.float32) for array in weights]
        pairs = list(zip(weights[::2], weights[1::2], strict=True))
        resting, smoothing, size = np.zeros(architecture.channels), architecture.smoothing, architecture.size
        for layer in architecture.convolutions:
            kernel, bias = pairs.pop(0)
            empty = (bias + resting @ kernel.sum(axis=(0, 1), dtype=float)).astype(np.float32)
            self._convolutions.append(_convolution(layer, size, kernel, smoothing, empty))
            resting, smoothing, size = np.maximum(empty, 0), np.ones(1), layer.output_size(size)
        (kernel, bias), *later = pairs
        kernel, tilt = np.split(kernel, [size**2 * len(resting)])
        kernel = kernel.reshape(size, size, len(resting), -1)
        empty = bias + resting @ kernel.sum(axis=(0, 1), dtype=float)
        if len(smoothing) > 1:  # no convolution has taken it up
            smooth = architecture.smoothing_matrix
            kernel = np.einsum("ij,jkcu,kl->ilcu", smooth, kernel, smooth, optimize=True)
        floors = [0.0] * len(later) + [-np.inf]
        self._dense = _dense(kernel, tilt.sum(axis=0), empty, floors[0])
        self._small = [
            _Small(_aligned(_padded(kernel, _ROW_LANES)), _padded(bias, _ROW_LANES), floor)
            for (kernel, bias), floor in zip(later, floors[1:], strict=True)
        ]

    def __call__(self, inputs: Inputs) -> np.ndarray:
        """Each map's logit."""
        compact = self._architecture.family == "compact"
        logits, alone = np.empty(len(inputs), np.float32), self._each_cell_alone(inputs)
        for start in range(0, len(inputs), self._batch_size):
            maps = slice(start, start + self._batch_size)
            offsets, cells, level = inputs.offsets[start : maps.stop + 1], inputs.cells, inputs.level[maps]
            sums = None
            if alone is not None:
                offsets, cells, sums = set_aside(offsets, cells, self._masks, alone)
            x = self._through(self._dense, Inputs(offsets, cells, inputs.amplitudes, level), sums)
            for small in self._small:
                x = _multiply(x, *small)
            logits[maps] = LOGIT_SCALE * x[:, 0] if compact else x[:, 1] - x[:, 0]
        return logits

    def _through(self, dense: _Dense, inputs: Inputs, sums: np.ndarray | None = None) -> np.ndarray:
        """The convolutions, and then `dense`, which starts from `sums`."""
        architecture, level = self._architecture, inputs.level
        gains = architecture.gains(level) if architecture.family == "compact" else np.ones_like(level)
        changes = _image(inputs.offsets, inputs.cells, inputs.amplitudes, gains, architecture.size)
        for convolution in self._convolutions:
            changes = _convolve(changes, convolution)
        if sums is None:
            sums = np.zeros((len(inputs), len(dense.empty)), np.float32)
        return _connect(changes, dense, level, sums)

    def _each_cell_alone(self, inputs: Inputs) -> np.ndarray | None:
        """What one photon adds to the first dense layer, if all maps share that and it is worth a table."""
        n_cells, level = self._architecture.size**2, inputs.level
        if n_cells > min(len(inputs) / 4, self._batch_size):
            return None
        if np.ptp(level) or (inputs.amplitudes != 1).any():
            return None
        nothing, cells = np.zeros_like(self._dense.empty), np.arange(n_cells, dtype=inputs.cells.dtype)
        singles = Inputs(np.arange(n_cells + 1), cells, np.ones(n_cells, np.float32), level[:n_cells])
        return _aligned(self._through(_Dense(self._dense.kernel, nothing, nothing, -np.inf), singles))

    @cached_property
    def _masks(self) -> np.ndarray:
        reaches = np.eye(self._architecture.size, dtype=bool)
        for layer in self._convolutions:
            reaches = reaches @ (layer.reached[..., None] == np.arange(layer.size)).any(axis=1)
        return reach_masks(reaches)


def _padded(array: np.ndarray, multiple: int) -> np.ndarray:
    return np.pad(array.astype(np.float32), [(0, 0)] * (array.ndim - 1) + [(0, -array.shape[-1] % multiple)])


@numba.njit(cache=True, nogil=True)
def _aligned_zeros(count: int) -> np.ndarray:
    """They start on a line of the processor's cache."""
    room = np.zeros(count + 16, np.float32)
    return room[-np.int64(room.ctypes.data) % 64 // 4 :][:count]


def _aligned(array: np.ndarray) -> np.ndarray:
    copy = _aligned_zeros(array.size).reshape(array.shape)
    copy[...] = array
    return copy


def _dense(kernel: np.ndarray, tilt: np.ndarray, empty: np.ndarray, floor: float) -> _Dense:
    kernel, tilt, empty = (_padded(array, UNIT_LANES) for array in (kernel, tilt, empty))
    blocks = np.stack(np.split(kernel, len(empty) // UNIT_LANES, axis=-1))
    return _Dense(_aligned(blocks), tilt, empty, floor)


def _convolution(
    layer: Convolution, size: int, kernel: np.ndarray, smoothing: np.ndarray, empty: np.ndarray
) -> _Convolution:
    for axis in (0, 1) if len(smoothing) > 1 else ():
        kernel = np.apply_along_axis(np.convolve, axis, kernel.astype(float), smoothing)
    stride, pooled, (width, _, channels, _) = layer.stride_on(size), layer.output_size(size), kernel.shape
    taps = -(-width // stride)
    kernel = np.pad(_padded(kernel, _FILTER_LANES), [(0, -width % stride)] * 2 + [(0, 0)] * 2)
    by_phase = kernel.reshape(taps, stride, taps, stride, channels, -1)[::-1, :, ::-1].transpose(
        1, 3, 0, 4, 2, 5
    )
    stamp = _padded(by_phase.reshape(*by_phase.shape[:4], -1), _ROW_LANES)
    last, phase = np.divmod(np.arange(size) + len(smoothing) // 2, stride)
    outputs = last[:, None] - np.arange(taps)
    changed = (outputs >= 0) & (phase[:, None] + np.arange(taps) * stride < width)
    reached = np.where(changed, np.minimum(outputs // layer.pool, pooled), pooled)
    starts, empty = np.stack([last, phase], axis=1), _padded(empty, _FILTER_LANES)
    return _Convolution(_aligned(stamp), starts, reached.astype(np.uint8), empty, layer.pool, pooled)


@numba.njit(cache=True, nogil=True)
def _image(
    offsets: np.ndarray, cells: np.ndarray, amplitudes: np.ndarray, gains: np.ndarray, size: int
) -> _Changes:
    first, stop = offsets[0], offsets[-1]
    rows, columns = np.empty(stop - first, np.uint8), np.empty(stop - first, np.uint8)
    values = np.empty((stop - first, gains.shape[1]), np.float32)
    for index in range(len(gains)):
        for photon in range(offsets[index], offsets[index + 1]):
            rows[photon - first], columns[photon - first] = divmod(np.uint32(cells[photon]), np.uint32(size))
            for channel in range(gains.shape[1]):
                values[photon - first, channel] = amplitudes[photon] * gains[index, channel]
    return _Changes(offsets - first, rows, columns, values)


@numba.njit(cache=True, nogil=True, error_model="numpy")
def _convolve(changes: _Changes, layer: _Convolution) -> _Changes:
    """Convolution, ReLU and max pooling. Unsigned indices spare the checks for negative ones."""
    offsets, rows, columns, values = changes
    stamp, starts, reached, empty, pool, size = layer
    stride, _, taps, channels, length = stamp.shape
    filters, n_maps, side = len(empty), len(offsets) - 1, starts[-1, 0] + taps
    room = min(n_maps * size * size, len(values) * taps * taps) + 1
    out_offsets, out_values = np.zeros(n_maps + 1, np.int64), np.empty((room, filters), np.float32)
    out_rows, out_columns = np.empty(room, np.uint8), np.empty(room, np.uint8)
    # What falls beyond the output piles up in the margins, which are never read.
    sums = _aligned_zeros(side * side * filters + length)
    untouched = np.zeros((size + 1, size + 1), np.uint8)
    untouched[:size, :size] = 1
    active, count = np.empty(channels, np.uint32), np.uint64(0)
    zero, n_out = filled(0, _FILTER_LANES), np.uint64(0)
    for index in range(n_maps):
        first = n_out
        for place in range(np.uint64(offsets[index]), np.uint64(offsets[index + 1])):
            y, x = rows[place], columns[place]
            for down in range(taps):
                for along in range(taps):
                    row, column = reached[y, down], reached[x, along]
                    out_rows[n_out], out_columns[n_out] = row, column
                    n_out += untouched[row, column]
                    untouched[row, column] = 0
            if channels > _FEW_CHANNELS:
                count = np.uint64(0)
                for channel in range(channels):
                    active[count] = channel
                    count += np.uint64(values[place, channel] != 0)
            source = (starts[y, 1] * stride + starts[x, 1]) * taps * channels * length
            target = (starts[y, 0] * side + starts[x, 0]) * filters
            for _ in range(taps):
                for k in range(0, length, _ROW_LANES):
                    # From zero, so that it need not wait for the neighbouring place's sum.
                    total = filled(0, _ROW_LANES)
                    for c in range(count if channels > _FEW_CHANNELS else np.uint64(channels)):
                        own = active[c] if channels > _FEW_CHANNELS else np.uint32(c)
                        weights = load(stamp, source + own * length + k, _ROW_LANES)
                        total = add_scaled(total, values[place, own], weights)
                    store(sums, target + k, add_scaled(total, 1, load(sums, target + k, _ROW_LANES)))
                source, target = source + channels * length, target + side * filters
        for out in range(first, n_out):
            y, x = out_rows[out], out_columns[out]
            untouched[y, x] = 1
            corner = ((y * pool + taps - 1) * side + x * pool + taps - 1) * filters
            for k in range(0, filters, _FILTER_LANES):
                best = load(sums, corner + k, _FILTER_LANES)
                store(sums, corner + k, zero)
                for other in range(1, pool * pool):
                    at = corner + (other // pool * side + other % pool) * filters + k
                    best = maximum(best, load(sums, at, _FILTER_LANES))
                    store(sums, at, zero)
                resting = load(empty, k, _FILTER_LANES)
                best = maximum(zero, add_scaled(best, 1, resting))
                store(out_values, np.int64(out) * filters + k, add_scaled(best, -1, maximum(zero, resting)))
        out_offsets[index + 1] = n_out
    return _Changes(out_offsets, out_rows[:n_out], out_columns[:n_out], out_values[:n_out])


@numba.njit(cache=True, nogil=True)
def _connect(changes: _Changes, layer: _Dense, level: np.ndarray, out: np.ndarray) -> np.ndarray:
    """Adds to `out`."""
    offsets, rows, columns, values = changes
    kernel, tilt, empty, floor = layer
    blocks, size, _, channels, _ = kernel.shape
    n_maps, room = len(level), len(values) * channels + 1
    active, amounts = np.empty(room, np.int32), np.empty(room, np.float32)
    starts, count = np.zeros(len(values) + 1, np.uint64), np.uint64(0)
    for place in range(len(values)):
        for channel in range(channels):
            active[count] = ((rows[place] * size + columns[place]) * channels + channel) * UNIT_LANES
            amounts[count] = values[place, channel]
            count += np.uint64(values[place, channel] != 0)
        starts[place + 1] = count
    for block in range(blocks):
        weights, k = kernel[block], block * UNIT_LANES
        for index in range(n_maps):
            total = add_scaled(load(empty, k, UNIT_LANES), level[index, 0], load(tilt, k, UNIT_LANES))
            total = add_scaled(total, 1, load(out, index * len(empty) + k, UNIT_LANES))
            for c in range(starts[offsets[index]], starts[offsets[index + 1]]):
                total = add_scaled(total, amounts[c], load(weights, active[c], UNIT_LANES))
            store(out, index * len(empty) + k, maximum(filled(floor, UNIT_LANES), total))
    return out


@numba.njit(cache=True, nogil=True)
def _multiply(x: np.ndarray, kernel: np.ndarray, bias: np.ndarray, floor: float) -> np.ndarray:
    out, units = np.empty((len(x), len(bias)), np.float32), len(bias)
    for k in range(0, units, _ROW_LANES):
        for index in range(len(x)):
            total = load(bias, k, _ROW_LANES)
            for row in range(len(kernel)):
                total = add_scaled(total, x[index, row], load(kernel, row * units + k, _ROW_LANES))
            store(out, index * units + k, maximum(filled(floor, _ROW_LANES), total))
    return out
