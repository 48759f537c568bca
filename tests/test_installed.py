"""The whole pipeline as users install it, outside the checkout."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from astropy.table import Table

pytestmark = pytest.mark.slow
ROOT = Path(__file__).parents[1]
UV = Path(sys.executable).with_name("uv")
SMALL = ["--training-maps", "2e4", "--epochs", "1", "--calibration-maps", "1e5"]


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_package_runs_and_reaches_only_loopback(tmp_path, source):
    def call(*command):
        environment = {
            name: value for name, value in os.environ.items() if not name.startswith(("RAY_", "AWS_EC2"))
        }
        subprocess.run([str(word) for word in command], cwd=tmp_path, env=environment, check=True)

    package = f"git+{ROOT.as_uri()}"
    if source == "wheel":
        call(UV, "build", "--quiet", "--wheel", "--out-dir", tmp_path, ROOT)
        package = next(tmp_path.glob("*.whl"))
    call(UV, "venv", "--quiet", "--python", sys.executable, "venv")
    call(
        UV,
        "pip",
        "install",
        "--quiet",
        "--python",
        "venv",
        "--constraint",
        ROOT / "requirements.txt",
        package,
    )
    traced = source == "wheel" and shutil.which("strace")
    trace = (
        [traced, "-f", "--seccomp-bpf", "-qq", "-e", "trace=connect,bind", "-o", "network.log"]
        if traced
        else []
    )
    call(*trace, tmp_path / "venv/bin/grbray", "run", *SMALL, "--out", "run")

    assert (tmp_path / "run/report.html").stat().st_size > 100_000
    results = Table.read(tmp_path / "run/search/results.ecsv")
    assert list(results["sigma"] > 3) == [True, False] * 3
    if traced:
        connections = [
            line for line in (tmp_path / "network.log").read_text().splitlines() if "connect(" in line
        ]
        addresses = set(re.findall(r'inet_(?:addr|pton)\([^"]*"([^"]+)"', "\n".join(connections)))
        assert "127.0.0.1" in {address.removeprefix("::ffff:") for address in addresses}
        assert addresses <= {"127.0.0.1", "::ffff:127.0.0.1", "::1"}
