"""The entry points of the node's and the relay's processes."""

import argparse
import gc
import json
import os
import signal
import sys
from collections.abc import Callable

from tsr_perception.common.environment import prepare_libraries
from tsr_perception.common.errors import InputError

CANNOT_START = 2  # The exit code that says that starting again would not help.


def _run(arguments: argparse.Namespace) -> int:
    from rclpy.lifecycle import TransitionCallbackReturn

    from tsr_perception.ros.node import SignGuardNode
    from tsr_perception.ros.session import ros_session

    with ros_session(sys.argv) as session:
        node = session.add(SignGuardNode(arguments.overrides, arguments.default_cap_file))
        gc.freeze()  # A full collection would walk every imported module, and stall three frames.
        if node.get_parameter("autostart").value:
            for transition in (node.trigger_configure, node.trigger_activate):
                if (outcome := transition()) != TransitionCallbackReturn.SUCCESS:
                    return CANNOT_START if outcome == TransitionCallbackReturn.FAILURE else 1
        session.spin_until(lambda: False)
    return 0


def _run_relay(arguments: argparse.Namespace) -> int:
    from tsr_perception.ros.relay import RelayNode
    from tsr_perception.ros.session import ros_session

    with ros_session(sys.argv) as session:
        session.add(RelayNode(arguments.overrides))
        session.spin_until(lambda: False)
    return 0


def _start(name: str, run: Callable[[argparse.Namespace], int]) -> int:
    # Until the session takes over there is nothing to finish, and the imports take a second.
    signal.signal(signal.SIGINT, lambda *_: os._exit(0))
    prepare_libraries()
    parser = argparse.ArgumentParser(name, description="A ROS 2 node.", allow_abbrev=False)
    parser.add_argument(
        "--overrides",
        type=json.loads,
        default={},
        metavar="JSON",
        help="parameters that win over all others; the launch file's arguments come this way",
    )
    parser.add_argument(
        "--default-cap-file",
        default="",
        metavar="FILE",
        help="the node's cap_file while that parameter is empty; the launch file gives one",
    )
    try:
        return run(parser.parse_known_args()[0])
    except (InputError, ImportError) as error:
        print(f"{name}: {error}", file=sys.stderr)
        return CANNOT_START


def main() -> int:
    return _start("sign_guard", _run)


def relay() -> int:
    return _start("sign_guard_relay", _run_relay)
