"""`sign-guard doctor`: diagnoses the installation, the models and ROS."""

import platform
from argparse import Namespace
from collections.abc import Iterator
from importlib import import_module
from importlib.util import find_spec

from tsr_perception import __version__
from tsr_perception.cli import host_checks
from tsr_perception.cli.host_checks import Diagnosis
from tsr_perception.cli.program import given
from tsr_perception.common.errors import InputError
from tsr_perception.settings import Settings

REQUIRED = (
    "numpy",
    "cv2",
    "onnxruntime",
    "av",
    "PIL",
    "pillow_heif",
    "rosbags",
    "grpc",
    "grpc_health",
    "prometheus_client",
    "cryptography",
    "jinja2",
    "threadpoolctl",
    "tqdm",
    "yaml",
)
ROS_PACKAGES = {
    "rclpy": "the node and `play` need ROS 2: source its setup.bash",
    "tsr_msgs": "the node needs it: build ros2_ws and source install/setup.bash",
    "vision_msgs": "the node needs it: run `rosdep install --from-paths ros2_ws/src`",
    "visualization_msgs": "the node needs it: run `rosdep install --from-paths ros2_ws/src`",
}


def _libraries() -> Iterator[Diagnosis]:
    for name in REQUIRED:
        try:
            yield "ok", name, getattr(import_module(name), "__version__", "installed")
        except ImportError as error:
            yield "WRONG", name, f"{error}; install the project's dependencies again"


def _models(arguments: Namespace) -> Iterator[Diagnosis]:
    import numpy as np

    from tsr_perception.edge.model import find_edge_model
    from tsr_perception.pipeline import Pipeline
    from tsr_perception.synthetic.demo_drive import SIGNS, render_drive

    pipeline = Pipeline(**given(Settings, arguments), stills=True)
    yield "ok", "bundle", f"{pipeline.bundle.folder}: {len(pipeline.labels)} labels, hashes match"
    yield "note" if pipeline.weakness else "ok", "guard", pipeline.weakness or "on"
    yield "ok", "back end", f"{pipeline.backend.description} ({pipeline.backend_reason})"
    has_model = find_edge_model(pipeline.bundle)
    yield "ok" if has_model else "note", "edge model", str(has_model or "the bundle has none")
    if pipeline.edge:
        blank = np.zeros((8, 8, 3), np.uint8)
        if pipeline.edge.ask([blank]).result():
            yield "ok", "edge", f"answers in {1000 * pipeline.edge.round_trip_s:.0f} ms"
        else:
            yield "WRONG", "edge", pipeline.edge.facts["last failure"]
    drawn, found = (
        SIGNS[0][0],
        [sign.label for sign in pipeline.process(next(render_drive())).signs],
    )
    if drawn in pipeline.labels:
        read = f"a drawn {drawn} was read as {', '.join(found) or 'nothing'}"
        yield (
            ("ok", "self-test", f"read a drawn {drawn}")
            if drawn in found
            else ("WRONG", "self-test", read)
        )


def _ros() -> Iterator[Diagnosis]:
    for name, consequence in ROS_PACKAGES.items():
        yield (
            ("ok", name, "found") if find_spec(name) else ("note", name, f"missing; {consequence}")
        )
    yield from host_checks.dds()


def doctor(arguments: Namespace) -> int:
    system = f"{__version__}, Python {platform.python_version()}, {platform.machine()}"
    diagnoses = [("ok", "sign-guard", system), *_libraries()]
    if all(status == "ok" for status, _, _ in diagnoses):
        try:
            diagnoses += _models(arguments)
        except InputError as error:
            diagnoses.append(("WRONG", "models", str(error)))
    diagnoses += [*host_checks.gpu(), *_ros()]
    for status, subject, detail in diagnoses:
        print(f"{status:6}{subject:19}{detail}")
    return int(any(status == "WRONG" for status, _, _ in diagnoses))
