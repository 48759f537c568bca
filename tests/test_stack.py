import numpy as np
import pytest
from astropy.table import Table

import grbray
from grbray.simulation.archive import Burst, write_archive
from grbray.simulation.demo import DEMO_START, live_times, visible_position
from grbray.sky.time import Instant

TIMES = live_times(DEMO_START + 3600, DEMO_START + 24 * 3600, 120)
FLUX = 2e-5  # about one photon


@pytest.fixture(scope="module")
def searches(tmp_path_factory):
    """One search of sixty faint bursts, and one of sixty triggers with none."""
    folder = tmp_path_factory.mktemp("stack")
    rows = [(f"T{n}", time, *visible_position(time, n)) for n, time in enumerate(TIMES)]
    bursts = [Burst(*row[1:], FLUX) for row in rows[::2]]
    write_archive(folder / "archive", DEMO_START, DEMO_START + 24.2 * 3600, bursts=bursts)
    triggers = Table(
        rows=[(name, Instant(time).utc, *place) for name, time, *place in rows],
        names=["name", "time", "ra", "dec"],
    )
    for name, part in {"faint": triggers[::2], "empty": triggers[1::2]}.items():
        grbray.search(part, folder / "archive", folder / name, window=["0:200", "0:4096"])
    return folder


def test_sixty_bursts_of_one_photon_are_detected_together(searches):
    short, long = grbray.stack(searches / "faint")
    assert short["n_triggers"] == 60
    assert short["sigma"] > 5
    assert 30 < short["n_burst"] < 90
    assert abs(short["flux"] - FLUX) < 2.5 * short["flux_err"]
    assert long["n_overlapping"] > 0
    assert grbray.stack(searches / "faint", undetected=True)["sigma"][0] > 5


def test_empty_triggers_give_a_limit_far_under_that_of_one(searches):
    row = grbray.stack(searches / "empty")[0]
    assert row["sigma"] < 3
    assert 0 < row["flux_ul"] < Table.read(searches / "empty" / "results.ecsv")["flux_ul"].min() / 10


def test_a_trigger_given_twice_counts_once(searches, tmp_path):
    results = Table.read(searches / "faint" / "results.ecsv")
    grbray.search(
        results[:5]["name", "trigger_time", "ra", "dec"], searches / "archive", tmp_path, window="0:200"
    )
    once, twice = (
        grbray.stack(searches / "faint")[0],
        grbray.stack([searches / "faint", tmp_path, searches / "faint"])[0],
    )
    assert (twice["n_triggers"], twice["n_overlapping"]) == (60, 5)
    assert twice["flux"] == pytest.approx(once["flux"], rel=0.01)


@pytest.mark.parametrize(
    "text", ["T0\nT2\n\nT5\n", "\ufeffName;why\r\nT0;a\r\nT2;b\r\nT5;c\r\n", "name\nT0\nT2\nT5"]
)
def test_the_command_stacks_the_rows_of_a_list(searches, cli, tmp_path, text):
    (tmp_path / "chosen.txt").write_text(text)
    arguments = (
        "stack",
        searches / "faint",
        searches / "empty",
        "--select",
        tmp_path / "chosen.txt",
        "--name",
        "T7",
    )
    status, printed = cli(*arguments, "--out", tmp_path / "stack.ecsv")
    assert status == 0
    assert "simulated" in printed
    assert Table.read(tmp_path / "stack.ecsv")["n_triggers"][0] == 4
    assert "would be overwritten" in cli(*arguments, "--out", tmp_path / "stack.ecsv")[1]


def test_a_part_of_the_results_selects_its_rows(searches, cli, tmp_path):
    results = Table.read(searches / "faint" / "results.ecsv")
    north = results[results["dec"] > 0]
    assert grbray.stack(searches / "faint", names=north)["n_triggers"][0] == len(north)
    north.write(tmp_path / "north.ecsv")
    cli("stack", searches / "faint", "--select", tmp_path / "north.ecsv", "--out", tmp_path / "stack.fits")
    assert Table.read(tmp_path / "stack.fits")["n_triggers"][0] == np.sum(results["dec"] > 0)


def test_what_cannot_be_stacked_is_refused(searches):
    with pytest.raises(grbray.GrbrayError, match="not the folder of a finished search"):
        grbray.stack(searches / "archive")
    with pytest.raises(grbray.GrbrayError, match="no search has a row named 'T1'"):
        grbray.stack(searches / "faint", names=["T0", "T1"])
