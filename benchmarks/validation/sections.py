"""The sections that validate the paper's pipeline, on single maps."""

import argparse
from collections.abc import Iterator

from benchmarks.validation import bursts, false_alarms, fields
from benchmarks.validation.scenes import CONDITIONS
from grbray.maps.conditions import PositionPrior
from grbray.report.figures import FigureFolder
from grbray.report.model_figures import efficiency_curves
from grbray.stages.models import load_model
from grbray.stages.records import provenance

TYPICAL, FAINTEST, BRIGHTEST = ("pass", 4e4, 10.4), ("pass", 5e3, 3.0), ("pass", 2e5, 30.0)
WIDE = {error: PositionPrior.from_error(error) for error in (4, 10)}
Rows = Iterator[tuple[tuple, dict]]


def known(_: argparse.Namespace) -> Rows:
    """True over stated false-alarm rate, with a known background."""
    for condition in CONDITIONS:
        yield condition, false_alarms.known(*condition, 60_000)
    for condition in (FAINTEST, TYPICAL, BRIGHTEST, CONDITIONS[6]):
        for error, prior in WIDE.items():
            yield (*condition, f"error {error}°"), false_alarms.known(*condition, 60_000, prior)
    yield (*TYPICAL, "plain maps"), false_alarms.plain(*TYPICAL, 1_000_000)


def conditioned(_: argparse.Namespace) -> Rows:
    """The same, with no background given."""
    for condition in (FAINTEST, TYPICAL, ("aperture", 4e4, 10.4), ("earth", 1e5, 20.0), ("edge", 5e3, 10.4)):
        yield condition, false_alarms.conditioned(*condition, 60_000)


def sensitivity(options: argparse.Namespace) -> Rows:
    """Photons for 50% detection."""
    for condition in CONDITIONS:
        yield condition, bursts.sensitivity(*condition, 60_000, load_model(options.model))


def densities(options: argparse.Namespace) -> Rows:
    """The network against the likelihood ratio, over the backgrounds of all windows."""
    for density in (1e-3, 1e-2, 0.1, 1, 4, 15, 60, 200, 600):
        yield (f"{density:g} per sr",), bursts.at_density(density, 60_000, load_model(options.model))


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
            (*TYPICAL, f"{photons} photons, error 10°"),
            bursts.coverage(*TYPICAL, photons, 2000, prior=WIDE[10]),
        )


def bright(_: argparse.Namespace) -> Rows:
    """The same for the brightest bursts. Slow, so it runs only when named."""
    yield (*TYPICAL, "10000 photons"), bursts.coverage(*TYPICAL, 10_000, 2000)


def flight(options: argparse.Namespace) -> Rows:
    """The real empty field near Vela: observed over stated rates. Needs GRBRAY_REFERENCE_DATA."""
    if options.reference:
        yield ("Vela off field",), fields.empty_flight_field(options.reference)


SECTIONS = (known, conditioned, sensitivity, densities, efficiency, drift, coverage, flight, bright)
