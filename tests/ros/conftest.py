import fcntl
import os
import signal
import subprocess
import time
from collections import defaultdict
from pathlib import Path
from tempfile import gettempdir

import pytest

TIMEOUT_S = 60  # Only ever reached by a failing test.


class Bench:
    """This process's node, which starts the others and hears what they publish."""

    def __init__(self, node, executor, logs):
        self.node, self._executor, self._logs = node, executor, logs
        self.heard, self.processes = defaultdict(list), []

    def start(self, program, *arguments):
        prefixes = map(Path, os.environ["AMENT_PREFIX_PATH"].split(os.pathsep))
        path = next(filter(Path.exists, (p / "lib/tsr_perception" / program for p in prefixes)))
        return self.run(path, *arguments)

    def run(self, *command):
        log = self._logs / f"{len(self.processes)}.log"
        with log.open("w") as output:
            process = subprocess.Popen(list(map(str, command)), stdout=output, stderr=output)
        process.log = log
        self.processes.append(process)
        return process

    def start_node(self, program, parameters):
        pairs = [part for name, value in parameters.items() for part in ("-p", f"{name}:={value}")]
        return self.start(program, "--ros-args", *pairs)

    def start_guard(self, **parameters):
        return self.start_node("sign_guard", {"autostart": True, "device": "cpu", **parameters})

    def start_relay(self, **parameters):
        return self.start_node("sign_guard_relay", parameters)

    def listen(self, kind, topic):
        self.node.create_subscription(kind, topic, self.heard[topic].append, 1000)
        return self.heard[topic]

    def wait_until(self, condition, on_poll=lambda: None, poll_interval_s=0.2):
        deadline, poll_time = time.monotonic() + TIMEOUT_S, 0
        while not condition():
            if time.monotonic() > deadline:
                logs = [process.log.read_text() for process in self.processes]
                last = [f"{topic}: {heard[-1:]!s:.4000}" for topic, heard in self.heard.items()]
                pytest.fail("\n".join(["wait_until timed out", *logs, *last]))
            if time.monotonic() > poll_time:
                on_poll()
                poll_time = time.monotonic() + poll_interval_s
            self._executor.spin_once(0.02)

    def call(self, kind, name, **request):
        client = self.node.create_client(kind, f"/sign_guard/{name}")
        self.wait_until(client.service_is_ready)
        # A reply sent before its own discovery has finished is lost.
        self.wait_until(lambda: self.node.count_publishers("/sign_guard/state"))
        answer = client.call_async(kind.Request(**request))
        self.wait_until(answer.done)
        return answer.result()

    def interrupt(self, process):
        for _ in range(2):  # From the terminal, and again from `ros2 launch`.
            process.send_signal(signal.SIGINT)
        code = process.wait(TIMEOUT_S)
        assert "Traceback" not in process.log.read_text()
        return code


@pytest.fixture(scope="session")
def domain():
    """One that no other run of these tests has, or each would hear the other's cameras."""
    for number in range(50, 80):
        with Path(gettempdir(), f"sign-guard-domain-{number}.lock").open("a") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                continue
            yield number
            return
    pytest.fail("30 runs of the node's tests are under way already")


@pytest.fixture
def ros(tmp_path, monkeypatch, domain):
    monkeypatch.setenv("ROS_AUTOMATIC_DISCOVERY_RANGE", "LOCALHOST")
    monkeypatch.setenv("ROS_LOCALHOST_ONLY", "1")
    monkeypatch.setenv("ROS_DOMAIN_ID", str(domain))
    monkeypatch.setenv("ROS_LOG_DIR", str(tmp_path))
    monkeypatch.delenv("ROS_STATIC_PEERS", raising=False)
    import rclpy
    from rclpy.executors import SingleThreadedExecutor

    from tsr_perception.ros.transport import PROFILE, PROFILE_VARIABLE

    monkeypatch.setenv(PROFILE_VARIABLE, str(PROFILE))
    rclpy.init(args=[])
    node, executor = rclpy.create_node("test"), SingleThreadedExecutor()
    executor.add_node(node)
    bench = Bench(node, executor, tmp_path)
    yield bench
    for process in bench.processes:
        process.terminate()
        process.wait(TIMEOUT_S)
    node.destroy_node()
    rclpy.shutdown()
