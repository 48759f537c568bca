"""What can be checked of jobs/, cluster.yaml and infra/ without a cloud."""

import json
import re
import runpy
import shlex
import sys
import tomllib
from pathlib import Path
from unittest.mock import Mock, patch

import botocore.session
import kubernetes_validate
import pytest
import yaml
from botocore.validate import validate_parameters

from grbray.cluster import placement
from grbray.cluster.fanout import Relay, plan
from grbray.cluster.runtime import LAUNCHER_CONFIGURATION
from grbray.errors import GrbrayError
from grbray.networks import gpu
from grbray.networks.architecture import COMPACT, PAPER

ROOT = Path(__file__).parents[1]
JOBS = {name: name for name in ("simulate", "sweep", "train", "calibrate", "search", "scan")} | {
    "pipeline": "run"
}
LAUNCHER = yaml.safe_load((ROOT / "cluster.yaml").read_text())
RAY_JOB = yaml.safe_load((ROOT / "infra/rayjob.yaml").read_text())["spec"]
POLICY = json.loads((ROOT / "infra/bucket-policy.json").read_text())["Statement"]
DOCKERFILE = (ROOT / "infra/Dockerfile").read_text()
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]


class Reached(Exception):
    """Carries the arguments with which a job called the library."""


@pytest.fixture
def job(monkeypatch, capsys):
    """Run an entry point up to the library's door, giving the arguments or else what it printed."""

    def stop(**arguments):
        raise Reached(arguments)

    def run(name, *arguments):
        monkeypatch.setattr(f"grbray.stages.{JOBS[name]}.{JOBS[name]}", stop)
        monkeypatch.setattr(sys, "argv", [name, *map(str, arguments)])
        with pytest.raises((Reached, SystemExit)) as end:
            runpy.run_path(str(ROOT / "jobs" / f"{name}.py"), run_name="__main__")
        if end.type is SystemExit:
            assert end.value.code == 2
            return capsys.readouterr().err
        return end.value.args[0]

    return run


@pytest.mark.parametrize("name", JOBS)
def test_each_job_passes_its_configuration_to_the_library(job, name):
    configuration = yaml.safe_load((ROOT / "jobs" / f"{name}.yaml").read_text())
    arguments = job(name)
    assert set(configuration) <= set(arguments)
    assert arguments["out"] == configuration["out"]
    bucket = POLICY[0]["Resource"].rpartition(":")[2]
    assert set(re.findall(r"s3://([^/]+)", str(configuration))) == {bucket}


def test_options_win_over_the_file(job):
    arguments = job("calibrate", "--maps", "1e8", "--out", "elsewhere")
    assert (arguments["maps"], arguments["out"]) == (10**8, "elsewhere")
    assert arguments["background"] == [7.4, 10.4, 13.4]
    assert job("search")["files"] == ["s3://my-grbray-bucket/archive/triggers.ecsv"]


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("out: x\nmpas: 10", "mpas is no option of simulate; try maps"),
        ("out: x\nmaps: 10\nmaps: 20", "maps is given twice"),
        ("out: x\nmaps: [10, 20]", "maps needs one value"),
        ("out:\nmaps: 10", "out needs one value"),
        ("out: x\nmaps: 10\nseed: 1.5", "--seed"),
        ("maps: 10", "Missing option '--out'"),
        ("out: [x\nmaps: 10", "is not valid YAML"),
        ("", "must hold lines of `option: value`"),
        (None, "no such file"),
    ],
)
def test_a_bad_configuration_gives_a_short_error(job, tmp_path, text, complaint):
    if text is not None:
        (tmp_path / "job.yaml").write_text(text)
    printed = job("simulate", tmp_path / "job.yaml")
    assert complaint in printed and len(printed.splitlines()) <= 4


def test_the_launcher_configuration_meets_the_schemas_of_ray_and_ec2():
    from ray.autoscaler._private.util import validate_config

    validate_config({**LAUNCHER, "cluster_synced_files": []})
    request = botocore.session.get_session().get_service_model("ec2").operation_model("RunInstances")
    for kind in LAUNCHER["available_node_types"].values():
        validate_parameters({**kind["node_config"], "MinCount": 1, "MaxCount": 1}, request.input_shape)


def test_the_aws_cluster_is_closed_and_scales_from_zero_on_spot_nodes():
    kinds = dict(LAUNCHER["available_node_types"])
    roles = {kind["node_config"]["IamInstanceProfile"]["Name"] for kind in kinds.values()}
    assert roles == {arn.rpartition("/")[2] for rule in POLICY for arn in rule["Principal"]["AWS"]}
    assert "InstanceMarketOptions" not in kinds.pop(LAUNCHER["head_node_type"])["node_config"]
    for kind in kinds.values():
        assert kind["min_workers"] == 0
        assert kind["node_config"]["InstanceMarketOptions"] == {"MarketType": "spot"}
    assert sum(kind["max_workers"] for kind in kinds.values()) == LAUNCHER["max_workers"]
    assert LAUNCHER["auth_mode"] == "token" and "security_group" not in LAUNCHER["provider"]
    assert "--dashboard-host=127.0.0.1" in LAUNCHER["head_start_ray_commands"][-1]


@pytest.fixture
def bare_head(monkeypatch, tmp_path):
    """A cluster that is scaled to zero, as a driver on its head sees it."""
    import ray

    monkeypatch.setattr(ray, "nodes", lambda: [{"Alive": True, "Resources": {"node:__internal_head__": 1}}])
    monkeypatch.setenv("RAY_ADDRESS", "auto")
    monkeypatch.setenv("HOME", str(tmp_path))
    return tmp_path


def test_jobs_learn_from_cluster_yaml_what_can_start(bare_head):
    with pytest.raises(GrbrayError, match="can never start"):
        placement.place("cpu", None)
    (bare_head / LAUNCHER_CONFIGURATION).write_text(json.dumps(LAUNCHER))
    assert placement.place("gpu", None) == placement.Placement(cpus=1, gpus=1, workers=8, running=0)
    assert placement.place("gpu", None, gpus=0.25).workers == 32
    assert placement.place("cpu", None) == placement.Placement(1, 0, 92 * 16 + 8 * 8, 0)
    with pytest.raises(GrbrayError, match="room for 8"):
        placement.place("gpu", 9)


@pytest.mark.parametrize(
    ("cpus", "gpus", "seconds", "network_share", "relayed", "expected"),
    [
        (1536, 8, 1e6, 0.1, False, [(1536, 0)]),  # a search
        (1536, 8, 1e6, 1.0, True, [(1536, 0)]),
        (8, 1, 1e4, 0.1, False, [(8, 0)]),
        (8, 1, 1e4, 0.99, False, [(1, 1)]),
        (8, 1, 100, 0.99, False, [(8, 0)]),  # over before TensorFlow has started
        (8, 1, 1e4, 0.9, True, [(3, 0), (2, 0.5)]),
        (1, 1, 1e4, 0.5, True, [(1, 0), (2, 0.5)]),
        (8, 0, 1e4, 0.99, True, [(8, 0)]),
    ],
)
def test_auto_takes_the_workers_that_would_end_sooner(
    bare_head, monkeypatch, cpus, gpus, seconds, network_share, relayed, expected
):
    node = {"resources": {"CPU": cpus, "GPU": gpus}, "max_workers": 1}
    monkeypatch.setenv(placement.NODE_TYPES_VARIABLE, json.dumps({"only": node}))
    steps = plan(Relay(abs, str) if relayed else abs, "auto", None, seconds, network_share)
    assert [(pool.workers, pool.gpus) for _, pool in steps] == expected


def test_auto_trains_only_large_networks_on_gpus(bare_head):
    assert placement.training_device("auto", PAPER.multiply_adds) == "cpu"
    (bare_head / LAUNCHER_CONFIGURATION).write_text(json.dumps(LAUNCHER))
    assert placement.training_device("auto", PAPER.multiply_adds) == "gpu"
    assert placement.training_device("auto", COMPACT.multiply_adds) == "cpu"
    assert placement.training_device("gpu", COMPACT.multiply_adds) == "gpu"


def test_ray_starts_the_containers_of_gpu_nodes_with_their_gpus():
    from ray.autoscaler._private.command_runner import DockerCommandRunner

    for name, kind in LAUNCHER["available_node_types"].items():
        host = Mock(ssh_user="ubuntu", cluster_name="grbray")
        host.run.side_effect = lambda command, **_: b'["HOME=/root"]' if "Config.Env" in command else b""
        docker = LAUNCHER["docker"] | kind.get("docker", {}) | {"disable_shm_size_detection": True}
        with patch("ray.autoscaler._private.command_runner.SSHCommandRunner", return_value=host):
            runner = DockerCommandRunner(docker)
        runner.run_init(as_head=name == LAUNCHER["head_node_type"], file_mounts={}, sync_run_yet=True)
        (started,) = (call.args[0] for call in host.run.call_args_list if "docker run " in call.args[0])
        assert ("--gpus all" in started) == ("GPU" in kind["resources"]) == (":gpu" in started)


def test_a_claimed_gpu_must_be_seen_and_computes_in_full_precision(monkeypatch):
    import tensorflow as tf

    monkeypatch.setattr(gpu, "_claimed", False)
    monkeypatch.setattr(tf.config, "list_physical_devices", lambda kind: [])
    with pytest.raises(GrbrayError, match="TensorFlow cannot see"):
        gpu.claim_gpu()
    assert not gpu.has_gpu()
    monkeypatch.setattr(tf.config, "list_physical_devices", lambda kind: [kind])
    tf.config.experimental.enable_tensor_float_32_execution(True)
    gpu.claim_gpu()
    assert gpu.has_gpu() and not tf.config.experimental.tensor_float_32_execution_enabled()


def _container(group):
    return group["template"]["spec"]["containers"][0]


def test_the_ray_job_tells_its_driver_the_true_worker_groups(bare_head, monkeypatch):
    from ray.autoscaler._private.kuberay.autoscaling_config import _derive_autoscaling_config_from_ray_cr

    cluster = RAY_JOB["rayClusterSpec"]
    for variable in _container(cluster["headGroupSpec"])["env"]:
        monkeypatch.setenv(variable["name"], variable["value"])
    resource = {"metadata": {"name": "grbray", "namespace": "default"}, "spec": cluster}
    kinds = _derive_autoscaling_config_from_ray_cr(resource)["available_node_types"]
    expected = []
    for group in cluster["workerGroupSpecs"]:
        kind = kinds[group["groupName"]]
        assert group["replicas"] == kind["min_workers"] == 0
        node = {name: amount for name, amount in kind["resources"].items() if name != "memory"}
        assert _container(group)["image"].endswith(":gpu" if "GPU" in node else ":cpu")
        expected += [node] * kind["max_workers"]
    assert placement.scalable_nodes() == expected


def test_the_ray_jobs_pods_meet_the_schema_of_kubernetes():
    def validate(template):
        pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "grbray"}, **template}
        kubernetes_validate.validate(pod, kubernetes_validate.utils.latest_version(), strict=True)

    cluster = RAY_JOB["rayClusterSpec"]
    for group in (cluster["headGroupSpec"], *cluster["workerGroupSpecs"]):
        validate(group["template"])
    with pytest.raises(kubernetes_validate.ValidationError):
        validate({"spec": group["template"]["spec"] | {"toleration": []}})


@pytest.mark.parametrize("text", ["{", "gpu: {resources: {GPU: 1}}", "[]"])
def test_bad_node_types_are_refused(bare_head, monkeypatch, text):
    monkeypatch.setenv(placement.NODE_TYPES_VARIABLE, text)
    with pytest.raises(GrbrayError, match=placement.NODE_TYPES_VARIABLE):
        placement.place("cpu", None)


def test_the_ray_job_runs_a_job_of_the_image_on_the_pinned_ray(job):
    cluster = RAY_JOB["rayClusterSpec"]
    assert f"\nray=={cluster['rayVersion']}\n" in (ROOT / "requirements.txt").read_text()
    assert cluster["authOptions"] == {"mode": "token"} and cluster["enableInTreeAutoscaling"]
    assert cluster["headGroupSpec"]["serviceType"] == "ClusterIP"
    _, script, *options = shlex.split(RAY_JOB["entrypoint"])
    assert Path(script).parent == Path(re.search(r"WORKDIR (\S+)", DOCKERFILE)[1], "jobs")
    assert job(Path(script).stem, *options)["out"].startswith("s3://")


def test_the_image_copies_what_exists_and_is_let_in():
    sources = {name for line in re.findall(r"^COPY (.+) \S+$", DOCKERFILE, re.M) for name in line.split()}
    allowed = re.findall(r"^!(.+)$", (ROOT / "infra/Dockerfile.dockerignore").read_text(), re.M)
    assert sources == set(allowed) >= {"grbray", "jobs", PROJECT["readme"]}
    assert all((ROOT / name).exists() for name in sources)
    assert re.search(r"PACKAGE='\.\[(\w+)\]'", DOCKERFILE)[1] in PROJECT["optional-dependencies"]
