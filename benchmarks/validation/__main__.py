"""Print every statistical figure of docs/statistics.md: python -m benchmarks.validation [SECTION...]"""

import argparse
import os
from collections.abc import Iterator
from pathlib import Path

from benchmarks.validation import bursts, false_alarms, fields
from benchmarks.validation.scenes import CONDITIONS
from grbray.maps.conditions import PositionPrior
from grbray.report.figures import FigureFolder
from grbray.report.model_figures import efficiency_curves
from grbray.stages.models import load_model
from grbray.stages.records import provenance

TYPICAL, FAINTEST, BRIGHTEST = ("pass", 4e4, 10.4), ("pass", 5e3, 3.0), ("pass", 2e5, 30.0)
WIDE = {error: PositionPrior.from_error(error, gbm=True) for error in (2, 10)}
Rows = Iterator[tuple[tuple, dict]]


def known(_: argparse.Namespace) -> Rows:
    """True over stated false-alarm rate, with a known background."""
    for condition in CONDITIONS:
        yield condition, false_alarms.known(*condition, 60_000)
    for condition in (FAINTEST, TYPICAL, BRIGHTEST, CONDITIONS[6]):
        for error, prior in WIDE.items():
            yield (*condition, f"GBM {error}°"), false_alarms.known(*condition, 60_000, prior)
    yield (*TYPICAL, "plain maps"), false_alarms.plain(*TYPICAL, 1_000_000)


def conditioned(_: argparse.Namespace) -> Rows:
    """The same, with no background given."""
    for condition in (FAINTEST, TYPICAL, ("aperture", 4e4, 10.4), ("earth", 1e5, 20.0), ("edge", 5e3, 10.4)):
        yield condition, false_alarms.conditioned(*condition, 60_000)


def measured(_: argparse.Namespace) -> Rows:
    """The same, with the background from the stopping rule."""
    for condition, counts in (
        (FAINTEST, 2),
        (TYPICAL, 4),
        (TYPICAL, 12),
        (BRIGHTEST, 6),
        (CONDITIONS[7], 10),
    ):
        yield (*condition, f"{counts} counts in 6 h"), false_alarms.measured(*condition, counts, 30_000)
    yield (*TYPICAL, "6 counts in 6 h, GBM 10°"), false_alarms.measured(*TYPICAL, 6, 30_000, prior=WIDE[10])


def sensitivity(options: argparse.Namespace) -> Rows:
    """Photons for 50% detection."""
    for condition in CONDITIONS:
        yield condition, bursts.sensitivity(*condition, 60_000, load_model(options.model))


def efficiency(options: argparse.Namespace) -> Rows:
    """Photons for 50% detection by every detector, in the paper's conditions."""
    models = {"compact CNN": load_model(options.model)}
    if options.paper_model:
        models["paper CNN"] = load_model(options.paper_model)
    table = bursts.curves(*TYPICAL, 20_000, models)
    if options.curves:
        FigureFolder(options.curves, provenance(simulated=True)).save("efficiency", efficiency_curves, table)
    needed = bursts.f50(table)
    for name in dict.fromkeys(table["detector"]):
        yield (name,), {f"{sigma}σ": needed[name, sigma] for sigma in (3, 5)}


def drift(options: argparse.Namespace) -> Rows:
    """What the paper's thresholds, set at 40e3 cm² s, mean at other exposures. Needs --paper-model."""
    if options.paper_model:
        for exposure, row in false_alarms.drift(load_model(options.paper_model), (10e3, 20e3, 80e3)).items():
            yield (f"{exposure:g} cm² s",), row


def coverage(_: argparse.Namespace) -> Rows:
    """Shares of simulated bursts."""
    for photons in (1, 2, 3, 5, 10, 30, 300):
        yield (*TYPICAL, f"{photons} photons"), bursts.coverage(*TYPICAL, photons, 4000)
    for condition in (FAINTEST, BRIGHTEST, CONDITIONS[6], CONDITIONS[9]):
        yield (*condition, "10 photons"), bursts.coverage(*condition, 10, 4000)
    yield (*BRIGHTEST, "30 photons"), bursts.coverage(*BRIGHTEST, 30, 4000)
    for photons in (3, 10):
        yield (
            (*TYPICAL, f"{photons} photons, no background"),
            bursts.coverage(*TYPICAL, photons, 4000, known=False),
        )
        yield (
            (*TYPICAL, f"{photons} photons, GBM 10°"),
            bursts.coverage(*TYPICAL, photons, 2000, prior=WIDE[10]),
        )


def bright(_: argparse.Namespace) -> Rows:
    """The same for the brightest bursts. Slow, so it runs only when named."""
    yield (*TYPICAL, "10000 photons"), bursts.coverage(*TYPICAL, 10_000, 2000)


def confusion(_: argparse.Namespace) -> Rows:
    """Simulated steady sources."""
    for flux, offset, error in (
        (0, 0, 0),
        (0, 0, 10),
        (2e-5, 3, 0),
        (2e-5, 12, 10),
        (5e-6, 0, 0),
        (2e-6, 0, 0),
    ):
        prior = WIDE.get(error, PositionPrior())
        yield (
            (f"flux {flux:g}", f"{offset}° away", f"error {error}°"),
            fields.steady_source(flux, offset, prior, 300 if error else 2000),
        )


def flight(_: argparse.Namespace) -> Rows:
    """The real empty field near Vela: observed over stated rates. Needs GRBRAY_REFERENCE_DATA."""
    if folder := os.environ.get("GRBRAY_REFERENCE_DATA"):
        yield ("Vela off field",), fields.empty_flight_field(Path(folder))


SECTIONS = {
    f.__name__: f
    for f in (
        known,
        conditioned,
        measured,
        sensitivity,
        efficiency,
        drift,
        coverage,
        confusion,
        flight,
        bright,
    )
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=", ".join(SECTIONS))
    parser.add_argument("--model", help="for sensitivity and efficiency, instead of the shipped model")
    parser.add_argument("--paper-model", help="a trained paper network, for efficiency and drift")
    parser.add_argument("--curves", help="draw the efficiency curves into this folder")
    arguments = parser.parse_args()
    for section in arguments.sections or [name for name in SECTIONS if name != "bright"]:
        print(f"\n{section}: {SECTIONS[section].__doc__}")
        for labels, row in SECTIONS[section](arguments):
            values = (
                f"{name}: {value:.4g}" if isinstance(value, float) else f"{name}: {value}"
                for name, value in row.items()
            )
            print(f"  {' '.join(map(str, labels)):<48}", " | ".join(values), flush=True)
