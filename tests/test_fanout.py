import os
import subprocess
import sys
import time
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from grbray.cluster.fanout import MAX_STARTS, count_blocks, fan_out
from grbray.errors import GrbrayError


@given(st.integers(1, 5000), st.integers(1, 2000), st.floats(1e-6, 1e6))
def test_blocks_are_small_and_leave_no_worker_idle(n_tasks, workers, seconds):
    assert max(min(n_tasks, workers), n_tasks / 16) <= count_blocks(n_tasks, workers, seconds) <= n_tasks


def test_slow_tasks_end_singly_and_quick_ones_spare_the_driver():
    assert count_blocks(12, 2, 30_000) == 12
    assert count_blocks(40_000, 1600, 14_000) == 2500


def test_threads_give_every_result_and_stop_at_an_error(monkeypatch):
    monkeypatch.setattr("grbray.cluster.fanout.ray_is_at_hand", lambda: False)
    assert sorted(fan_out("try", None, abs, range(-50, 0), "auto", None, 1, threaded=True)) == [*range(1, 51)]
    started = []

    def work(task):
        started.append(task)
        if task == 3:
            raise GrbrayError("the fourth")
        time.sleep(0.05)

    with pytest.raises(GrbrayError, match="the fourth"):
        list(fan_out("try", None, work, range(5000), "auto", None, 1, threaded=True))
    assert len(started) < 5000


def dying(log, lives):
    def work(task):
        with log.open("a") as stream:
            stream.write("x")
        if log.stat().st_size <= lives:
            os._exit(1)
        return task

    return work


@pytest.mark.ray
@pytest.mark.slow
def test_a_task_that_kills_its_worker_once_is_done_again(tmp_path):
    assert sorted(fan_out("try", None, dying(tmp_path / "log", 1), range(30), "cpu", 1, 1)) == list(range(30))


@pytest.mark.ray
@pytest.mark.slow
def test_a_task_that_always_kills_its_worker_ends_the_stage(tmp_path):
    with pytest.raises(GrbrayError, match=f"died {MAX_STARTS} times"):
        list(fan_out("try", None, dying(tmp_path / "log", 1000), [0], "cpu", 1, 1))
    assert (tmp_path / "log").stat().st_size == MAX_STARTS


@pytest.mark.ray
@pytest.mark.slow
def test_on_logical_gpus_cpu_actors_feed_scorers_and_the_counts_are_the_same(tmp_path):
    environment = {name: value for name, value in os.environ.items() if not name.startswith("RAY_")}
    environment["RAY_OVERRIDE_RESOURCES"] = '{"CPU": 1, "GPU": 1}'
    script = Path(__file__).with_name("logical_gpu.py")
    done = subprocess.run(
        [sys.executable, script], cwd=tmp_path, env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
