import os

import pytest
from hypothesis import given
from hypothesis import strategies as st

from grbray.errors import GrbrayError
from grbray.pipeline.fanout import MAX_STARTS, bundles, fan_out


@given(st.integers(1, 5000), st.integers(1, 2000))
def test_bundles_hold_every_task_once_and_leave_no_worker_idle(n_tasks, workers):
    made = list(bundles(range(n_tasks), workers))
    assert [task for bundle in made for task in bundle] == list(range(n_tasks))
    assert len(made) >= min(n_tasks, workers) and len(made[-1]) == 1


def dying(log, lives):
    def work(task):
        with log.open("a") as stream:
            stream.write("x")
        if log.stat().st_size <= lives:
            os._exit(1)
        return task

    return work


@pytest.mark.ray
def test_a_task_that_kills_its_worker_once_is_done_again(tmp_path):
    assert sorted(fan_out("try", None, dying(tmp_path / "log", 1), range(30), "cpu", 1, 0)) == list(range(30))


@pytest.mark.ray
@pytest.mark.slow
def test_a_task_that_always_kills_its_worker_ends_the_stage(tmp_path):
    with pytest.raises(GrbrayError, match=f"died {MAX_STARTS} times"):
        list(fan_out("try", None, dying(tmp_path / "log", 1000), [0], "cpu", 1, 0))
    assert (tmp_path / "log").stat().st_size == MAX_STARTS
