"""Rules about the repository itself."""

import ast
import re
import subprocess
import sys
from collections import defaultdict
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

from tsr_perception.bundle.storage import DEFAULT_BUNDLE
from tsr_perception.edge.model import DEFAULT_MODEL

ROOT = Path(__file__).parents[1]
PACKAGES = ("tsr_perception", "trt_engines", "offline_training")
ROS = r"rclpy|\w+_msgs|rcl_interfaces"


def imports(package):
    for path in (ROOT / package).rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import):
                yield from ((path, alias.name.split(".")[0]) for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                yield path, node.module.split(".")[0]


@pytest.mark.parametrize(
    ("package", "forbidden"),
    [
        ("tsr_perception", "torch|torchvision|onnx|offline_training|ultralytics|pickle"),
        ("offline_training", f"{ROS}|ultralytics|pickle"),
    ],
)
def test_forbidden_imports(package, forbidden):
    assert [item for item in imports(package) if re.fullmatch(forbidden, item[1])] == []


def test_no_module_makes_a_progress_bar_of_its_own():
    found = (item for folder in (*PACKAGES, "benchmarks") for item in imports(folder))
    assert [path.name for path, name in found if name == "tqdm"] == ["progress.py"]


def test_only_the_ros_shell_imports_ros():
    users = {
        path.parent.name for path, name in imports("tsr_perception") if re.fullmatch(ROS, name)
    }
    assert users == {"ros"}


def test_the_engine_package_stands_alone():
    names = {name for _, name in imports("trt_engines")} - sys.stdlib_module_names
    assert names <= {"trt_engines", "numpy", "cupy", "tensorrt"}


def test_the_launch_folder_does_not_hide_the_launch_package():
    assert not (ROOT / "launch/__init__.py").exists()


def test_the_ros_recipe_lists_the_runtimes_dependencies():
    tomllib = pytest.importorskip("tomllib")
    wanted = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    lines = (ROOT / "ros2_ws/requirements.txt").read_text().splitlines()
    listed = {line.removesuffix(",<2") for line in lines if not line.startswith("#")}
    assert listed == {item for item in wanted if not item.startswith("opencv")}


def test_the_shipped_bundle_is_at_most_12_mb():
    assert sum(path.stat().st_size for path in DEFAULT_BUNDLE.iterdir()) <= 12_000_000


def test_the_shipped_edge_model_is_at_most_20_mb():
    assert sum(path.stat().st_size for path in DEFAULT_MODEL.iterdir()) <= 20_000_000


def own_imports():
    """(importer, imported) for each import of our own code, lazy ones too, as tuples of names."""
    paths = [path for package in PACKAGES for path in (ROOT / package).rglob("*.py")]
    modules = {path: path.relative_to(ROOT).with_suffix("").parts for path in paths}
    known = set(modules.values())
    for path, importer in modules.items():
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import | ast.ImportFrom):
                start = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
                for alias in node.names:
                    parts = tuple(f"{start}{alias.name}".split("."))
                    if parts[0] in PACKAGES:
                        yield importer, parts[:-1] if parts[:-1] in known else parts


def test_no_packages_or_modules_import_each_other_at_any_level():
    """An import counts between the two entries of the deepest folder that holds both its ends."""
    graph = defaultdict(set)
    for importer, imported in own_imports():
        depth = next(n for n in range(1, len(importer) + 1) if importer[:n] != imported[:n])
        graph[".".join(importer[:depth])].add(".".join(imported[:depth]))
    assert "tsr_perception.stages" in graph["tsr_perception.guard"]
    TopologicalSorter(graph).prepare()  # Its CycleError names the circle.


def test_no_package_holds_a_single_module():
    folders = {path.parent for package in PACKAGES for path in (ROOT / package).rglob("*.py")}
    assert [folder for folder in folders if len(list(folder.rglob("[!_]*.py"))) < 2] == []


def test_the_command_lines_start_without_the_heavy_libraries():
    program = "import sys, tsr_perception.cli.main, offline_training.cli.main; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True, cwd=ROOT).split()
    assert not {"numpy", "cv2", "torch", "onnxruntime", "grpc"} & set(loaded)
