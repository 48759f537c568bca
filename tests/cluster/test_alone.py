"""With no cluster, a command runs a Ray of its own, which must go when the command does."""

import os
import secrets
import signal

import pytest

from .processes import PATIENCE, Machine, needs_own_disk, on_own_disk, wait_for

pytestmark = pytest.mark.slow


@pytest.fixture
def machine(scratch):
    # A shell's background job ignores Ctrl-C, and the commands would inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    alone = Machine(scratch / secrets.token_hex(2), {})
    yield alone
    alone.switch_off()


@pytest.mark.parametrize(
    ("arguments", "sign_of_work"),
    [
        ("simulate --maps 1e7 --shard-maps 1000", "shard-*"),
        ("sweep --trials 100", "trials/*.json"),
        ("train --maps 2000 --epochs 1000", "_checkpoint.npz"),
    ],
)
def test_ctrl_c_leaves_no_process(machine, arguments, sign_of_work):
    out = machine.folder / "out"
    command = machine.grbray(*arguments.split(), "--workers", 1, "--out", out)
    command.until(lambda: any(out.glob(sign_of_work)), "its first output")
    assert machine.processes("raylet") and machine.processes("ray::")
    os.killpg(command.pid, signal.SIGINT)  # as a terminal sends it
    assert command.wait(PATIENCE) == 130 and "Traceback" not in command.output, command.output
    wait_for(lambda: not machine.processes(), "its processes to end", patience=60)


@needs_own_disk
def test_a_full_disk_leaves_only_whole_shards(machine):
    disk, kept = machine.folder / "disk", machine.folder / "kept"
    disk.mkdir()
    then_copy = ["sh", "-c", f'"$@"; status=$?; cp -r {disk} {kept}; exit $status', "sh"]
    arguments = ["--maps", "1e6", "--shard-maps", 2000, "--workers", 1, "--out", disk]
    command = machine.grbray("simulate", *arguments, before=[*on_own_disk(disk, "2m"), *then_copy])
    command.fails_with("shard-", "No space left on device")
    shards = list(kept.glob("shard-*"))
    assert shards and all(shard.read_bytes().endswith(b"PAR1") for shard in shards)
