import pytest

from tests.support import cupy_on_cpu
from trt_engines import device as device_module
from trt_engines import library
from trt_engines.library import EngineError


@pytest.fixture
def stand_in(monkeypatch):
    monkeypatch.setattr(device_module, "import_module", cupy_on_cpu.MODULES.get)
    return device_module.Device()


@pytest.fixture
def gpu(missing):
    try:
        return device_module.Device()
    except EngineError as error:
        missing(f"needs a GPU: {error}")


@pytest.fixture
def tensorrt(gpu, missing):
    try:
        return library.tensorrt()
    except EngineError as error:
        missing(str(error))


@pytest.fixture(params=["stand_in", "gpu"])
def device(request):
    return request.getfixturevalue(request.param)
