"""A Ray cluster on loopback. As in cluster.yaml, its head takes no work."""

import json
import secrets
import sys
from contextlib import suppress
from pathlib import Path

import psutil
import requests

from grbray.cluster.runtime import LAUNCHER_CONFIGURATION

from .processes import REPOSITORY, Machine, can_have_own_disk, free_ports, on_own_disk, wait_for


class Cluster:
    def __init__(self, folder, s3):
        self.folder, self.s3, self.workers, self._machines = folder, s3, [], []
        self.token = secrets.token_hex(32)
        self._port, self._dashboard_port, self._client_port, self._agent_port = free_ports(4)
        self.address = f"127.0.0.1:{self._port}"
        self.head, self.laptop = self._machine("grbray-head"), self._machine("grbray-head")

    def _machine(self, user):
        variables = {"RAY_AUTH_TOKEN": self.token, **self.s3.variables(user)}
        self._machines.append(Machine(self.folder / str(len(self._machines)), variables))
        return self._machines[-1]

    def start(self, node_types=None):
        """With `node_types`, Ray's autoscaler starts such nodes on demand, as processes of the head."""
        options = {
            "node-ip-address": "127.0.0.1",
            "port": self._port,
            "dashboard-host": "127.0.0.1",
            "dashboard-port": self._dashboard_port,
            "dashboard-agent-listen-port": self._agent_port,
            "ray-client-server-port": self._client_port,
            "min-worker-port": 0,
            "max-worker-port": 0,
            "temp-dir": self.head.folder / "ray",
            "num-cpus": 0,
            "num-gpus": 0,
            "object-store-memory": 200_000_000,
        }
        variables = {"RAY_health_check_period_ms": "1000"}
        if node_types:
            options["autoscaling-config"] = self._write_launcher_configuration(node_types)
            variables |= {"RAY_FAKE_CLUSTER": "1", "AUTOSCALER_UPDATE_INTERVAL_S": "1"}
        arguments = [f"--{name}={value}" for name, value in options.items()]
        head = self.head.start("ray", "start", "--head", "--block", *arguments, **variables)
        head.until(lambda: "Ray runtime started" in head.output and self.live_nodes(), "the head to start")

    def _write_launcher_configuration(self, node_types):
        kinds = {"ray.head.default": {"resources": {"CPU": 0}, "max_workers": 0}, **node_types}
        configuration = {
            "cluster_name": "test",
            "max_workers": sum(kind["max_workers"] for kind in kinds.values()),
            "idle_timeout_minutes": 30,
            "provider": {
                "type": "fake_multinode",
                "gcs_address": self.address,
                **dict.fromkeys(
                    ("use_node_id_as_ip", "disable_node_updaters", "disable_launch_config_check"), True
                ),
            },
            "available_node_types": {name: {"node_config": {}, **kind} for name, kind in kinds.items()},
            "head_node_type": "ray.head.default",
            "auth": {},
            "file_mounts": {},
            "cluster_synced_files": [],
            **{
                f"{step}_commands": []
                for step in (
                    "initialization",
                    "setup",
                    "head_setup",
                    "worker_setup",
                    "head_start_ray",
                    "worker_start_ray",
                )
            },
        }
        location = self.head.folder / LAUNCHER_CONFIGURATION
        location.write_text(json.dumps(configuration))
        return location

    def state(self, kind):
        """Rows of Ray's state API, or none while it does not answer."""
        with suppress(requests.RequestException, KeyError, TypeError), requests.Session() as session:
            session.trust_env = False
            reply = session.get(
                f"http://127.0.0.1:{self._dashboard_port}/api/v0/{kind}?detail=1&limit=1000",
                headers={"Authorization": f"Bearer {self.token}"},
                timeout=60,
            )
            return reply.json()["data"]["result"]["result"]
        return []

    def live_nodes(self):
        return [node for node in self.state("nodes") if node["state"] == "ALIVE"]

    def resize(self, workers):
        while len(self.workers) > workers:
            self.kill(self.workers[-1])
        wait_for(lambda: len(self.live_nodes()) == len(self.workers) + 1, "Ray to notice the lost nodes")
        while len(self.workers) < workers:
            self.workers.append(self._machine("grbray-worker"))
            hiding = on_own_disk(self.head.folder) if can_have_own_disk() else []
            script = Path(__file__).with_name("worker_node.py")
            node = self.workers[-1].start(*hiding, sys.executable, script, self.address)
            node.until(lambda: len(self.live_nodes()) == len(self.workers) + 1, "the node to join")
        return self

    def kill(self, worker):
        worker.switch_off()
        self.workers.remove(worker)

    def at_work(self, name):
        """Each worker node that has a process of this name talking to S3, with that process."""
        found = []
        for worker in self.workers:
            for process in worker.processes(name):
                with suppress(psutil.NoSuchProcess):
                    if any(link.raddr[1:] == (self.s3.port,) for link in process.net_connections()):
                        found.append((worker, process))
        return found

    def run(self, *entry_point):
        address = f"http://127.0.0.1:{self._dashboard_port}"
        options = ["--address", address, "--working-dir", REPOSITORY, "--log-style", "pretty"]
        return self.laptop.start(
            "ray", "job", "submit", *options, "--", *entry_point, RAY_LOGGER_LEVEL="error"
        )

    def submit(self, job, out, **options):
        configuration = self.head.folder / f"{secrets.token_hex(4)}.yaml"
        configuration.write_text(json.dumps({"out": out, **options}, default=str))
        return self.run("python", f"jobs/{job}.py", configuration)

    def kill_driver(self, job):
        for process in self.head.processes("python jobs/"):
            with suppress(psutil.NoSuchProcess):
                process.kill()
        assert job.wait() != 0, job.output
        busy = ("ray::MapWorker", "ray::RayTrainWorker", "ray::ImplicitFunc")
        wait_for(
            lambda: not any(w.processes(name) for w in self.workers for name in busy), "its workers to end"
        )

    def stop(self):
        for machine in self._machines:
            machine.switch_off()
