"""What `doctor` checks of the machine: the GPU's libraries, and what DDS needs for large images."""

import ctypes
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from trt_engines import library
from trt_engines.device import Device
from trt_engines.library import EngineError, NoDriverError
from tsr_perception.ros.transport import PROFILE, PROFILE_VARIABLE

Diagnosis = tuple[str, str, str]  # ok, note or WRONG; the subject; what was found.

JETSON, SHARED_MEMORY = Path("/etc/nv_tegra_release"), Path("/dev/shm")
RECEIVE_BUFFER = Path("/proc/sys/net/core/rmem_max")
CYCLONE_BYTES = 10 * 2**20
TOOLKIT = "install the CUDA Toolkit (JetPack: `apt install cuda-toolkit`), or CuPy's [ctk] extra"


def _compiles() -> None:
    device = Device()
    with device.reporting_errors():
        device.kernel('extern "C" __global__ void nothing() {}', "nothing")(1)


def gpu() -> Iterator[Diagnosis]:
    try:
        library.load_driver()
    except NoDriverError:
        return
    try:
        _compiles()
        yield "ok", "CuPy", "compiles and runs a kernel"
    except EngineError as error:
        needs_toolkit = any(word in str(error).lower() for word in ("nvrtc", "cuda_path", "header"))
        yield "note", "CuPy", f"{error}; {TOOLKIT}" if needs_toolkit else str(error)
    if JETSON.exists():
        try:
            ctypes.CDLL("libnvdla_compiler.so")
        except OSError:
            yield (
                "note",
                "DLA library",
                "JetPack 6's TensorRT needs `apt install nvidia-l4t-dla-compiler`",
            )


def _other_users() -> set[int]:
    owners = set()
    for path in SHARED_MEMORY.glob("fast[rd][td][ps]*"):
        with suppress(OSError):
            owners.add(path.stat().st_uid)
    return owners - {os.geteuid()}


def dds() -> Iterator[Diagnosis]:
    if "cyclone" in os.environ.get("RMW_IMPLEMENTATION", ""):
        is_enough = int(RECEIVE_BUFFER.read_text()) >= CYCLONE_BYTES
        sysctl = f"run `sysctl -w net.core.rmem_max={CYCLONE_BYTES}`, and " * (not is_enough)
        setting = 'set <SocketReceiveBufferSize min="10MB"/> in the file of CYCLONEDDS_URI'
        yield (
            "note" if is_enough else "WRONG",
            "Cyclone DDS",
            f"for large images, {sysctl}{setting}",
        )
        return
    if profile := os.environ.get(PROFILE_VARIABLE):
        yield "ok" if os.path.isfile(profile) else "WRONG", "DDS profile", profile
    else:
        yield "note", "DDS profile", f"start the camera with {PROFILE_VARIABLE}={PROFILE}"
    if users := sorted(_other_users()):
        cause = f"the frames of user {users[0]}'s ROS nodes do not reach user {os.geteuid()}"
        yield "note", "DDS user", f"{cause}; run as the camera's user"
