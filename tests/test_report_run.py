"""The report of a run, from stage folders that are made here without Ray."""

import json
import re

import numpy as np
import pytest
from astropy.table import Table
from PIL import Image

from grbray.analysis.result import Result, Status
from grbray.networks.architecture import PAPER
from grbray.networks.model import Model
from grbray.report.run_report import THRESHOLD_TO_USE
from grbray.stages import calibration_tables, run_report
from grbray.stages.dataset import DataSet
from grbray.stages.models import SHIPPED, load_model
from grbray.stages.records import write_record
from grbray.stages.search_tables import add_catalogue_statistics, result_rows
from grbray.stages.simulate import make_recipe
from grbray.stages.stage import Stage
from grbray.stages.train import read_metrics
from grbray.stats.sampler import Tail
from grbray.stats.thresholds import ScoreHistogram
from grbray.tables import read_table, write_table


def write_stages(run):
    for name in ("simulate", "sweep", "train", "calibrate", "search"):
        Stage(run.path(name), name, {"seed": 5}, []).finish()
    write_record(run.path("train", "metrics.json"), read_metrics(SHIPPED))
    trials = {
        "trial": [0, 1],
        "status": ["complete", "failed"],
        "shape": ["winning layers", "failing layers"],
        "multiply_adds": [1000, 500],
        "flux_ratio": np.ma.masked_invalid([1.02, np.nan]),
        "pareto": [True, False],
        "chosen": [True, False],
    }
    scores = np.random.default_rng(0).normal(size=5000)
    levels = {10.4: ScoreHistogram.of(scores)}, {10.4: Tail(scores, np.ones(5000))}
    tables = {
        "sweep/trials.ecsv": Table(trials),
        "calibrate/thresholds.ecsv": calibration_tables.threshold_table(*levels),
        "calibrate/p_values.ecsv": calibration_tables.curve_table(*levels),
        "archive/triggers.ecsv": Table({"name": ["SIM2", "SIM1"], "true_flux": [0, 3.7e-4]}),
    }
    for name, table in tables.items():
        table.meta["exposure_cm2_s"] = 4e4
        write_table(table, run.path(name))


def summing_model():
    """A paper-family network whose score is the sum of its map."""
    design = PAPER.model_copy(update={"crop": 8, "pixel": 2, "convolutions": (), "dense": ()})
    return Model(design, [np.tile(np.float32([0, 1]), (16, 1)), np.zeros(2, np.float32)], (1, 10))


def test_a_run_is_reported_once_and_again_only_when_it_changes(tmp_path, monkeypatch):
    monkeypatch.setattr(run_report, "_EFFICIENCY_MAPS", (4000, 4000))
    run = Stage(tmp_path, "run", {"preset": "paper", "seed": 5}, ["report.html"])
    write_stages(run)
    results = result_rows(Table({"name": ["SIM1"]}), [Result(status=Status.NO_DATA)])
    add_catalogue_statistics(results)
    model = summing_model()
    (tmp_path / "search" / "report.html").touch()
    arguments = run, DataSet("", make_recipe(seed=5), 1000), model, results, True
    run_report.write_report(*arguments)

    page, figures = (tmp_path / "report.html").read_text(), tmp_path / "figures"
    assert page.count("<img") == len(list(figures.glob("*.pdf"))) == len(list(figures.glob("*.png"))) == 8
    for text in ("Simulated data.", "published: 98.2%", "published: 0.997", "winning layers", ">3.7e-4<"):
        assert text in page
    assert "failing layers" not in page and "not the training set" not in page
    assert not re.search(r">\s*(nan|None|--)\s*<", page)
    links = set(re.findall(r'href="([^#"]+)', page)) - {"data:,"}
    assert links == {path.relative_to(tmp_path).as_posix() for path in tmp_path.rglob("[!_]*.*")} - {
        "report.html"
    }
    assert 'href="search/report.html#row0">SIM1<' in page
    record = json.loads(Image.open(figures / "roc.png").info["Description"])
    assert record["configuration"]["model"] == model.digest
    assert record["configuration"]["compared"] == [load_model().digest]
    f50 = {(row["detector"], row["sigma"]): row["f50"] for row in read_table(figures / "efficiency.ecsv")}
    assert 2 < f50["shipped compact CNN", 3] < 2.6 < f50["Poisson count", 3]
    assert f">{f50['shipped compact CNN', 5]:.2f}<" in page

    rewritten = []
    monkeypatch.setattr("grbray.report.run_report.write_run_report", lambda *given: rewritten.append(given))
    Stage(run.path("search"), "search", {"seed": 5}, []).finish()  # as every rerun of a search does
    run_report.write_report(*arguments)
    assert not rewritten
    (figures / "roc.pdf").unlink()
    run_report.write_report(*arguments)
    assert len(rewritten) == 1
    Stage(run.path("calibrate"), "calibrate", {"seed": 5}, [], extent=10).finish()
    run_report.write_report(*arguments)
    assert len(rewritten) == 2


@pytest.mark.parametrize(
    ("threshold", "n_above", "shown"),
    [(4.0, 13_500, "4.00 (plain)"), (4.0, 3, "4.20 (sampled)"), (None, None, "4.20 (sampled)")],
)
def test_table_1_names_the_better_measured_threshold(threshold, n_above, shown):
    sampled = {"sampled_threshold": 4.2, "sampled_p_value": 1e-3, "sampled_p_value_err": 3e-5}
    assert THRESHOLD_TO_USE.cell({"threshold": threshold, "n_above": n_above} | sampled).text == shown
