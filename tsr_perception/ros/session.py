"""An rclpy context that Ctrl-C ends cleanly, however many times it arrives."""

import math
import os
import signal
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import TypeVar

import rclpy
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from rclpy.signals import SignalHandlerOptions

from tsr_perception.common.errors import InputError
from tsr_perception.ros.transport import large_image_environment

AnyNode = TypeVar("AnyNode", bound=Node)
LONGEST_WAIT_S = 0.1


class _InterruptedError(Exception):
    pass


class Session:
    def __init__(self) -> None:
        self.executor = SingleThreadedExecutor()
        self.is_interrupted = False

    def add(self, node: AnyNode) -> AnyNode:
        self.executor.add_node(node)
        return node

    def spin_until(self, done: Callable[[], object], timeout_s: float = math.inf) -> bool:
        """False if the time ran out. An interrupt leaves the session's block from here."""
        deadline = time.monotonic() + timeout_s
        while not self.is_interrupted:
            if done():
                return True
            left = deadline - time.monotonic()
            if left <= 0:
                return False
            self.executor.spin_once(min(left, LONGEST_WAIT_S))
        raise _InterruptedError

    def spin_for(self, seconds: float) -> None:
        self.spin_until(lambda: False, seconds)


@contextmanager
def ros_session(argv: list[str]) -> Iterator[Session]:
    os.environ.update(large_image_environment())
    # rclpy's own handler ends the context in the middle of a callback, whose publish then fails.
    try:
        rclpy.init(args=argv, signal_handler_options=SignalHandlerOptions.NO)
    except RuntimeError as error:
        raise InputError(f"ROS does not take its arguments or parameter files: {error}") from error
    session = Session()
    stops = (signal.SIGINT, signal.SIGTERM)
    for stop in stops:
        signal.signal(stop, lambda *_: setattr(session, "is_interrupted", True))
    try:
        with suppress(_InterruptedError):
            yield session
    finally:
        for stop in stops:  # `ros2 launch` repeats the terminal's signal while we are leaving.
            signal.signal(stop, signal.SIG_IGN)
        for node in session.executor.get_nodes():
            node.destroy_node()
        rclpy.shutdown()
