import os

import pytest

from trt_engines import library
from trt_engines.library import EngineError
from tsr_perception.cli import host_checks
from tsr_perception.common.prefetch import prefetched


def said(diagnoses):
    return {subject: (status, detail) for status, subject, detail in diagnoses}


@pytest.mark.parametrize("name", ["fastrtps_port7411", "fastdds_0a1b"])
def test_another_users_ros_nodes_are_named(monkeypatch, tmp_path, name):
    (tmp_path / name).touch()
    monkeypatch.delenv("RMW_IMPLEMENTATION", raising=False)
    monkeypatch.setattr(host_checks, "SHARED_MEMORY", tmp_path)
    assert "DDS user" not in said(host_checks.dds())
    monkeypatch.setattr(os, "geteuid", lambda: 54321)
    assert "run as the camera's user" in said(host_checks.dds())["DDS user"][1]


@pytest.mark.parametrize(("size", "status"), [(212992, "WRONG"), (2**31 - 1, "note")])
def test_cyclone_needs_a_large_receive_buffer(monkeypatch, tmp_path, size, status):
    (tmp_path / "rmem_max").write_text(f"{size}\n")
    monkeypatch.setenv("RMW_IMPLEMENTATION", "rmw_cyclonedds_cpp")
    monkeypatch.setattr(host_checks, "RECEIVE_BUFFER", tmp_path / "rmem_max")
    ((found, _, detail),) = host_checks.dds()
    assert (found, "sysctl" in detail) == (status, status == "WRONG")


def test_a_jetson_is_told_which_libraries_it_lacks(monkeypatch, tmp_path):
    def fail(*_):
        raise EngineError("RuntimeError('CuPy failed to load libnvrtc.so.12')")

    def lack(_):
        raise OSError

    monkeypatch.setattr(library, "load_driver", lambda: None)
    monkeypatch.setattr(host_checks, "Device", fail)
    monkeypatch.setattr(host_checks.ctypes, "CDLL", lack)
    monkeypatch.setattr(host_checks, "JETSON", tmp_path)
    found = said(host_checks.gpu())
    assert "CUDA Toolkit" in found["CuPy"][1]
    assert "nvidia-l4t-dla-compiler" in found["DLA library"][1]


def test_prefetching_keeps_the_order_and_raises_in_turn():
    items = prefetched(1 / number for number in (1, 2, 0))
    assert [next(items), next(items)] == [1, 0.5]
    with pytest.raises(ZeroDivisionError):
        next(items)
