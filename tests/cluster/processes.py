"""Processes that a test starts, told from all others by a mark in their environment."""

import os
import secrets
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, suppress
from functools import cache
from pathlib import Path

import psutil
import pytest

from grbray.cluster.runtime import LAUNCHER_CONFIGURATION, LOOPBACK_ONLY

REPOSITORY = Path(__file__).parents[2]
PATIENCE = 900  # seconds; only a fault waits so long
_MARK = "GRBRAY_TEST_MACHINE"


def wait_for(condition, what, patience=PATIENCE):
    deadline = time.monotonic() + patience
    while not (found := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.1)
    return found


def free_ports(count):
    with ExitStack() as stack:
        servers = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [server.getsockname()[1] for server in servers]


def on_own_disk(folder, size="2g"):
    """Put before a command, this gives it an empty disk at `folder` that no other process sees."""
    script = f'mount -t tmpfs -o size={size} tmpfs "$0" && exec "$@"'
    return ["unshare", "--map-root-user", "--mount", "sh", "-c", script, str(folder)]


@cache
def can_have_own_disk():
    with suppress(FileNotFoundError):
        return subprocess.run([*on_own_disk(REPOSITORY), "true"], capture_output=True).returncode == 0
    return False


needs_own_disk = pytest.mark.skipif(not can_have_own_disk(), reason="`unshare` cannot make a mount namespace")


class Machine:
    """Stands for one computer: a home, a temporary folder and a cache of its own, and its processes."""

    def __init__(self, folder, variables):
        self.folder, self._mark, self._started = folder, secrets.token_hex(8), []
        folder.mkdir(parents=True)
        (folder / LAUNCHER_CONFIGURATION).write_text("{}")  # or Ray probes for cloud metadata
        self.environment = {
            **{k: v for k, v in os.environ.items() if not k.startswith(("RAY_", "AWS_", "GRBRAY_", "TF_"))},
            **LOOPBACK_ONLY,
            **dict.fromkeys(("HOME", "TMPDIR", "GRBRAY_CACHE"), str(folder)),
            "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
            "NO_GCE_CHECK": "true",
            "NO_PROXY": "127.0.0.1",
            "SPT_NOENV": "1",  # or renaming a process would overwrite the mark
            _MARK: self._mark,
            **variables,
        }

    def start(self, *command, **variables):
        log = self.folder / f"{len(self._started)}.log"
        self._started.append(Command(command, log, self.environment | variables))
        return self._started[-1]

    def grbray(self, *arguments, before=(), **variables):
        return self.start(*before, sys.executable, "-m", "grbray.cli", *arguments, **variables)

    def processes(self, named=""):
        return [
            process
            for process in psutil.process_iter(["environ", "cmdline"])
            if (process.info["environ"] or {}).get(_MARK) == self._mark
            and named in " ".join(process.info["cmdline"] or [])
        ]

    def switch_off(self):
        def all_dead():
            left = self.processes()
            for process in left:
                with suppress(psutil.NoSuchProcess):
                    process.kill()
            return not left

        wait_for(all_dead, "killed processes to end")
        for command in self._started:
            command.wait()


class Command(subprocess.Popen):
    def __init__(self, command, log, environment):
        self.log = log
        with log.open("w") as stream:
            super().__init__(
                list(map(str, command)),
                stdin=subprocess.DEVNULL,
                stdout=stream,
                stderr=stream,
                env=environment,
                cwd=log.parent,
                start_new_session=True,
            )

    @property
    def output(self):
        return self.log.read_text(errors="replace")

    def until(self, condition, what):
        """Wait for something that must happen while the command still runs."""

        def reached():
            assert self.poll() is None, f"it ended before {what}:\n{self.output}"
            return condition()

        return wait_for(reached, what)

    def succeeds(self):
        assert self.wait(PATIENCE) == 0, self.output
        return self.output

    def fails_with(self, *phrases):
        """It must end with one short line of error, and no traceback."""
        assert self.wait(PATIENCE) != 0, self.output
        errors = {line for line in self.output.splitlines() if line.startswith("error: ")}
        assert len(errors) == 1 and "Traceback" not in self.output, self.output
        (error,) = errors
        assert len(error) < 350 and all(phrase in error for phrase in phrases), error
