"""Sets the environment variables that native libraries read once, as they load."""

import os
import warnings

SETTINGS = {
    "OPENCV_LOG_LEVEL": "OFF",  # We report a bad image ourselves,
    "GRPC_VERBOSITY": "NONE",  # and a failed connection.
}


def prepare_libraries() -> None:
    for name, value in SETTINGS.items():
        os.environ.setdefault(name, value)
    warnings.filterwarnings("ignore", module="PIL")
