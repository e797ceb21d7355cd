"""Builds ros2_ws, and stand-ins for others' messages, against this environment's ROS wheels."""

import os
import re
import subprocess
import sys
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parents[1]
PREFIX = Path(sys.prefix)


def forget_the_build_machine() -> None:
    """The wheels' CMake files name include folders of the machine that built them."""
    for path in PREFIX.glob("share/*/cmake/export_*__rosidl_generator_pyExport.cmake"):
        text = path.read_text()
        if "/opt/python/" in text:
            path.unlink()  # The installer may have linked it to its cache.
            path.write_text(re.sub(r'"/opt/python/[^"]*"', '""', text))


def main() -> int:
    forget_the_build_machine()
    out = PREFIX / "ros2_ws"
    environment = {
        **os.environ,
        "AMENT_PREFIX_PATH": str(PREFIX),
        "CMAKE_PREFIX_PATH": str(PREFIX),
        "PATH": f"{PREFIX / 'bin'}{os.pathsep}{os.environ['PATH']}",
    }
    command: list[str | Path] = ["colcon", "--log-base", out / "log", "build", "--merge-install"]
    command += ["--base-paths", REPOSITORY / "ros2_ws/src", REPOSITORY / "tests/ros/stand_ins"]
    command += ["--build-base", out / "build", "--install-base", out / "install"]
    command += ["--cmake-args", "-DBUILD_TESTING=OFF", "--no-warn-unused-cli", "-Wno-dev"]
    return subprocess.run(command, env=environment, check=False).returncode


if __name__ == "__main__":
    sys.exit(main())
