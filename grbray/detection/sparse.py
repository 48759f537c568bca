"""The paper's convolutions on a CPU, by following only what differs from an empty map.

Smoothing and the first convolution together are one stamp for each photon. In later layers most
activations are zero or still equal the empty map's, and cost nothing. The outputs are those of Keras.
"""

from dataclasses import dataclass

import numba
import numpy as np

from grbray.detection.architecture import Architecture


@dataclass(frozen=True, eq=False)
class _Layer:
    stamp: np.ndarray  # what a unit input adds around it: (input channel, row, column, filter)
    margin: int  # how far the smoothing reaches beyond the kernel
    empty: np.ndarray  # each filter's value on an empty map, before the ReLU
    pool: int


class SparseConvolutions:
    @staticmethod
    def suit(architecture: Architecture) -> bool:
        layers = architecture.convolutions
        return architecture.family == "paper" and bool(layers) and all(layer.stride == 1 for layer in layers)

    def __init__(self, architecture: Architecture, weights: list[np.ndarray], smoothing: np.ndarray) -> None:
        """`smoothing` is the smoothing kernel along one axis."""
        self.size, self.layers = architecture.size, []
        empty = np.zeros(1)
        for index, layer in enumerate(architecture.convolutions):
            kernel, bias = weights[2 * index].astype(float), weights[2 * index + 1]
            empty = bias + np.maximum(empty, 0) @ kernel.sum(axis=(0, 1))
            spread = smoothing if index == 0 else np.ones(1)
            for axis in (0, 1):
                kernel = np.apply_along_axis(np.convolve, axis, kernel, spread)
            stamp = np.ascontiguousarray(kernel[::-1, ::-1].transpose(2, 0, 1, 3), np.float32)
            self.layers.append(_Layer(stamp, len(spread) // 2, empty.astype(np.float32), layer.pool))

    def __call__(self, cells: np.ndarray, amplitudes: np.ndarray) -> np.ndarray:
        """The flattened features that enter the dense layers."""
        image = np.zeros((len(cells), self.size**2), np.float32)
        np.add.at(image, (np.arange(len(cells))[:, None], cells), amplitudes)
        change: np.ndarray = image.reshape(-1, self.size, self.size, 1)
        for layer in self.layers:
            change = _propagate(change, layer.stamp, layer.margin, layer.empty, layer.pool)
        return (change + np.maximum(self.layers[-1].empty, 0)).reshape(len(cells), -1)


@numba.njit(cache=True, fastmath=True, nogil=True)
def _propagate(
    change: np.ndarray, stamp: np.ndarray, margin: int, empty: np.ndarray, pool: int
) -> np.ndarray:
    """Convolution, ReLU and max pooling, from and to the difference from an empty map."""
    n_maps, size, _, channels = change.shape
    _, width, _, filters = stamp.shape
    out_size = size - (width - 2 * margin) + 1
    result = np.zeros((n_maps, out_size // pool, out_size // pool, filters), np.float32)
    sums, touched = (
        np.zeros(out_size * out_size * filters, np.float32),
        np.zeros((out_size, out_size), np.bool_),
    )
    flat, resting = stamp.ravel(), np.maximum(empty, np.float32(0))
    largest, active = np.empty(filters, np.float32), np.empty(channels + 3, np.uint64)
    values = np.zeros(channels + 3, np.float32)
    for index in range(n_maps):
        for y in range(size):
            for x in range(size):
                count = 0
                for channel in range(channels):
                    active[count], values[count] = (
                        channel * width * width * filters,
                        change[index, y, x, channel],
                    )
                    count += values[count] != 0
                if count == 0:
                    continue
                for extra in range(count, count + 3):
                    active[extra], values[extra] = 0, 0
                top, left = y + margin - width + 1, x + margin - width + 1
                first, stop = max(left, 0), min(left + width, out_size)
                length = np.uint64((stop - first) * filters)
                for row in range(max(top, 0), min(top + width, out_size)):
                    touched[row, first:stop] = True
                    # Unsigned indices spare the checks for negative ones, and let the loop vectorise.
                    target = np.uint64((row * out_size + first) * filters)
                    source = np.uint64(((row - top) * width + first - left) * filters)
                    for group in range(0, count, 4):
                        a, b, c, d = values[group], values[group + 1], values[group + 2], values[group + 3]
                        p, q = source + active[group], source + active[group + 1]
                        r, s = source + active[group + 2], source + active[group + 3]
                        for k in range(length):
                            sums[target + k] += (
                                a * flat[p + k] + b * flat[q + k] + c * flat[r + k] + d * flat[s + k]
                            )
        for y in range(out_size // pool):
            for x in range(out_size // pool):
                changed = False
                for row in range(y * pool, y * pool + pool):
                    for column in range(x * pool, x * pool + pool):
                        changed |= touched[row, column]
                if not changed:
                    continue
                largest[:] = -3e38
                for row in range(y * pool, y * pool + pool):
                    for column in range(x * pool, x * pool + pool):
                        target = np.uint64((row * out_size + column) * filters)
                        for k in range(np.uint64(filters)):
                            largest[k] = max(largest[k], sums[target + k])
                for k in range(np.uint64(filters)):
                    result[index, y, x, k] = max(largest[k] + empty[k], np.float32(0)) - resting[k]
        sums[:], touched[:] = 0, False
    return result
