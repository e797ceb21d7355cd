import os
from pathlib import Path

import pytest
from hypothesis import settings

from tsr_perception import Pipeline
from tsr_perception.backends.cpu import CpuNetwork
from tsr_perception.cli.main import main

os.environ["GRPC_ENABLE_FORK_SUPPORT"] = "0"  # As the pipeline does, but tests load gRPC first.
os.environ["GRPC_VERBOSITY"] = "NONE"  # As the commands do.
settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--gpu", action="store_true", help="fail, not skip, without a GPU or TensorRT")


@pytest.fixture(scope="session", autouse=True)
def _one_thread_a_network():
    """Other workers have the other cores. Programs that a test starts keep their own setting."""
    load = CpuNetwork.__init__
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(CpuNetwork, "__init__", lambda self, model, threads: load(self, model, 1))
        yield


@pytest.fixture
def missing(request):
    """Ends a test for want of a GPU or of TensorRT."""
    return pytest.fail if request.config.getoption("--gpu") else pytest.skip


@pytest.fixture(scope="session")
def data():
    folder = Path(os.environ.get("SIGN_GUARD_DATA") or Path(__file__).parents[1] / "data")
    if not folder.is_dir():
        pytest.skip("needs the real data sets: set SIGN_GUARD_DATA (see docs/development.md)")
    return folder.resolve()


@pytest.fixture(autouse=True)
def _private_engine_cache(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.getbasetemp() / "cache"))


@pytest.fixture(scope="session")
def stills():
    return Pipeline(stills=True, device="cpu")


@pytest.fixture(scope="session")
def exact():
    return Pipeline(stills=True, device="cpu", precision="fp32")


@pytest.fixture
def cli(capfd):
    """Runs a command in this process: (exit code, stdout, stderr)."""

    def run(*arguments, program=main):
        capfd.readouterr()
        try:
            code = program([str(argument) for argument in arguments])
        except SystemExit as stop:
            code = stop.code
        return code, *capfd.readouterr()

    return run


@pytest.fixture
def refusal(cli):
    """Runs a command that must refuse, and gives its one line."""

    def run(*arguments, **how):
        code, out, err = cli(*arguments, **how)
        assert (code, out, len(err.splitlines())) == (2, "", 1), err
        return err

    return run
