"""The files that a page links to, by their names within its folder."""

import re
from collections.abc import Container

from grbray import storage
from grbray.report.page import CIRCULARS, FIGURES, JOURNAL_TABLE, REPORT

SEARCH_FILES = {
    "results.ecsv": "a row for each trigger, with every column",
    JOURNAL_TABLE: "the main columns of the tested triggers, as LaTeX",
    CIRCULARS: "every draft circular",
    "windows.ecsv": "each window's counts, significance and limits",
    "coverage.ecsv": "the share of each localisation seen, against time",
    "photons.ecsv": "each detection's photons",
    "lightcurves.ecsv": "each detection's light curve",
    "rejected.ecsv": "the entries that were set aside",
    "control.ecsv": "the searches at shifted times",
}
SCAN_FILES = {
    "candidates.ecsv": "a row for each candidate, with every column",
    "rates.ecsv": "the false-alarm rate and the number of candidates, against the score",
}
RUN_FILES = {
    "sweep/trials.ecsv": "every network of the sweep",
    "train/model.json": "the trained model's design and hash",
    "train/metrics.json": "its learning curves and ROC",
    "calibrate/thresholds.ecsv": "Table 1",
    "calibrate/p_values.ecsv": "the p-value at every score",
    "calibrate/fit.ecsv": "thresholds against the background",
    f"{FIGURES}/efficiency.ecsv": "the points of the efficiency curves",
    "archive/triggers.ecsv": "the synthetic archive's triggers and injected bursts",
    f"search/{REPORT}": "the report of their search",
    f"scan/{REPORT}": "the report of that archive's scan, which uses no trigger",
} | {f"search/{name}": meaning for name, meaning in SEARCH_FILES.items()}


def sky_files(row: int) -> dict[str, str]:
    return {
        f"skymaps/row{row}-posterior.fits": "the probability of the excess's position, as a HEALPix map",
        f"skymaps/row{row}-limits.fits": "the upper limit and time of first view at each position",
    }


def remove_figures(folder: str, pattern: str) -> None:
    """After the archive has changed, an earlier figure could show a detection that no longer stands."""
    for name in storage.list_files(storage.join(folder, FIGURES)):
        if re.fullmatch(rf"({pattern})\.(png|pdf)", name):
            storage.remove(storage.join(folder, FIGURES, name))


def existing(files: dict[str, str], present: Container[str]) -> dict[str, str]:
    return {name: meaning for name, meaning in files.items() if name in present}
