"""Gathers what the report of a run shows."""

from astropy.table import Table

from grbray.detection.model import Model
from grbray.pipeline.dataset import DataSet
from grbray.pipeline.stage import Stage


def write_report(stage: Stage, data: DataSet, model: Model, results: Table, swept: bool) -> None:
    pass
