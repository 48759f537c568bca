"""The official response files: aeff, psf and edisp_P8R3_<class>_V<n>_FB.fits."""

import hashlib
import io
import re
from dataclasses import dataclass
from functools import cache

import numpy as np

from grbray import storage
from grbray.errors import GrbrayError
from grbray.instruments.fits_stream import read_response_file
from grbray.instruments.lat.irf import king

_NAME = re.compile(r"(?:.*/)?(aeff|psf|edisp)_(P8R3_([A-Z0-9]+)_V(\d+))_FB\.fits(?:\.gz)?")
_CM2_PER_M2 = 1e4
# By kind of file: the extension of its tables and their columns, then that of its scale and the column.
_LAYOUT = {
    "aeff": ("EFFECTIVE AREA", ("EFFAREA",), None),
    "psf": ("RPSF", ("NTAIL", "SCORE", "STAIL", "GCORE", "GTAIL"), ("PSF_SCALING_PARAMS", "PSFSCALE")),
    "edisp": (
        "ENERGY DISPERSION",
        ("F", "S1", "K1", "BIAS", "PINDEX1", "S2", "K2", "BIAS2", "PINDEX2"),
        ("EDISP_SCALING_PARAMS", "EDISPSCALE"),
    ),
}


@dataclass(frozen=True, eq=False)
class Grid:
    """Tables by the centres of the bins in cosine and in the logarithm of energy."""

    cosines: np.ndarray
    log_energies: np.ndarray
    tables: np.ndarray  # by column, cosine and energy
    scale: np.ndarray

    def weights(self, cosines: np.ndarray, energies: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Of linear interpolation along each axis, by point and bin."""
        return _hats(cosines, self.cosines), _hats(np.log10(energies), self.log_energies)


def _hats(values: np.ndarray, nodes: np.ndarray) -> np.ndarray:
    return np.column_stack([np.interp(values, nodes, row) for row in np.eye(len(nodes))])


@dataclass(frozen=True, eq=False)
class OfficialIrf:
    """Neighbouring bins can describe one shape by very different parameters, so shapes are interpolated."""

    aeff: Grid
    rpsf: Grid
    edisp: Grid

    def area(self, cosines: np.ndarray, energies: np.ndarray) -> np.ndarray:
        by_cosine, by_energy = self.aeff.weights(cosines, energies)
        return _CM2_PER_M2 * by_cosine @ self.aeff.tables[0] @ by_energy.T

    def psf(self, cosines: np.ndarray, energies: np.ndarray, radii: np.ndarray) -> np.ndarray:
        c0, c1, slope = self.rpsf.scale
        by_cosine, by_energy = self.rpsf.weights(cosines, energies)
        density = np.empty((len(cosines), len(energies), len(radii)))
        for number, (energy, weights) in enumerate(zip(energies, by_energy, strict=True)):
            near, scale = weights > 0, np.hypot(c0 * (energy / 100) ** slope, c1)
            n_tail, s_core, s_tail, g_core, g_tail = self.rpsf.tables[:, :, near, None]
            core, x = 1 / (1 + n_tail * s_tail**2 / s_core**2), np.radians(radii) / scale
            shapes = core * king(x, s_core, g_core) + (1 - core) * king(x, s_tail, g_tail)
            density[:, number] = by_cosine @ (weights[near] @ shapes) / scale**2
        return density

    def recorded_below(self, cosines: np.ndarray, energies: np.ndarray, edges: np.ndarray) -> np.ndarray:
        by_cosine, by_energy = self.edisp.weights(cosines, energies)
        shares = np.empty((len(cosines), len(energies), len(edges)))
        cosine = self.edisp.cosines[:, None, None]
        for number, (energy, weights) in enumerate(zip(energies, by_energy, strict=True)):
            near, log = weights > 0, np.log10(energy)
            terms = (log**2, cosine**2, log, cosine, log * cosine, 1)
            scale = sum(factor * term for factor, term in zip(self.edisp.scale, terms, strict=True))
            first, *shapes = self.edisp.tables[:, :, near, None]
            x = (edges / energy - 1) / scale
            below = first * _skewed_below(x, *shapes[:4]) + (1 - first) * _skewed_below(x, *shapes[4:])
            shares[:, number] = by_cosine @ (weights[near] @ below)
        return shares


def _skewed_below(
    x: np.ndarray, width: np.ndarray, skew: np.ndarray, bias: np.ndarray, power: np.ndarray
) -> np.ndarray:
    """The distribution function of an asymmetric exponential power law."""
    from scipy.special import gammaincc

    lower, is_low = skew**2 / (1 + skew**2), x < bias
    beyond = gammaincc(1 / power, (np.abs(x - bias) / width * np.where(is_low, 1 / skew, skew)) ** power)
    return np.where(is_low, lower * beyond, 1 - (1 - lower) * beyond)


@dataclass(frozen=True, eq=False)
class Caldb:
    """The latest version of each class in a folder, or anywhere below it."""

    folder: str
    names: dict[str, str]  # such as P8R3_SOURCE_V3, by class
    contents: dict[tuple[str, str], bytes]  # by name and kind of file

    @property
    def digest(self) -> str:
        return hashlib.sha256(b"".join(self.contents[key] for key in sorted(self.contents))).hexdigest()[:16]

    def irf(self, event_class: str, conversion: str) -> OfficialIrf:
        if event_class not in self.names:
            raise GrbrayError(
                f"the photons are of the class {event_class}, but {self.folder} has only the responses "
                f"{', '.join(self.names.values())}"
            )
        return OfficialIrf(*(self._grid(self.names[event_class], kind, conversion) for kind in _LAYOUT))

    def _grid(self, name: str, kind: str, conversion: str) -> Grid:
        from astropy.io import fits

        if (name, kind) not in self.contents:
            raise GrbrayError(f"{self.folder} lacks {kind}_{name}_FB.fits")
        extension, columns, scaling = _LAYOUT[kind]
        try:
            with fits.open(io.BytesIO(self.contents[name, kind])) as hdus:
                row = hdus[f"{extension}_{conversion}"].data[0]
                cosines = (row["CTHETA_LO"] + row["CTHETA_HI"]).astype(float) / 2
                log_energies = np.log10(row["ENERG_LO"].astype(float) * row["ENERG_HI"]) / 2
                tables = np.array([row[column] for column in columns], float)
                scale = hdus[f"{scaling[0]}_{conversion}"].data[0][scaling[1]] if scaling else []
                shape = (len(columns), len(cosines), len(log_energies))
                return Grid(cosines, log_energies, tables.reshape(shape), np.array(scale, float))
        except (OSError, KeyError, IndexError, TypeError, ValueError) as error:
            raise GrbrayError(f"{kind}_{name}_FB.fits in {self.folder} is damaged: {error}") from error


@cache
def read_caldb(folder: str) -> Caldb:
    matches = [match for path in storage.list_files(folder) if (match := _NAME.fullmatch(path))]
    names = {match[3]: match[2] for match in sorted(matches, key=lambda match: (int(match[4]), match[3]))}
    if not names:
        raise GrbrayError(f"{folder} holds no LAT response, such as aeff_P8R3_SOURCE_V3_FB.fits")
    contents = {
        (match[2], match[1]): read_response_file(storage.join(folder, match[0]))
        for match in matches
        if match[2] in names.values()
    }
    return Caldb(folder, names, contents)
