from contextlib import closing

import pytest

from offline_training.simulation.simulator import Simulator


@pytest.fixture(scope="session")
def simulator():
    """Scripts the networks' outputs, so no result depends on the weights or the CPU."""
    with closing(Simulator(device="cpu")) as instance:
        yield instance
