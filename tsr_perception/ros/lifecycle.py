"""Lifecycle helpers: refuses invalid transitions, and logs why one failed."""

import traceback
from collections.abc import Callable
from functools import partial, wraps
from typing import Any, TypeVar

from lifecycle_msgs.srv import ChangeState
from rclpy.impl.implementation_singleton import rclpy_implementation
from rclpy.lifecycle import LifecycleNode, LifecycleState, TransitionCallbackReturn

AnyNode = TypeVar("AnyNode", bound=LifecycleNode)
Transition = Callable[[AnyNode, LifecycleState], TransitionCallbackReturn]


def logging_errors(transition: Transition[AnyNode]) -> Transition[AnyNode]:
    """rclpy swallows a transition's exception without a word."""

    @wraps(transition)
    def logged(node: AnyNode, state: LifecycleState) -> TransitionCallbackReturn:
        try:
            return transition(node, state)
        except Exception:
            node.get_logger().error(f"{transition.__name__} failed: {traceback.format_exc()}")
            return TransitionCallbackReturn.ERROR

    return logged


def refuse_invalid_transitions(node: LifecycleNode) -> None:
    """rclpy refuses an invalid label, but lets an invalid id raise in the executor."""

    def answer(change_state: Callable[[Any, Any], Any], request: Any, response: Any) -> Any:
        try:
            return change_state(request, response)
        except rclpy_implementation.RCLError:
            node.get_logger().warning(f"transition {request.transition.id} is not possible now")
            return ChangeState.Response(success=False)

    (service,) = (item for item in node.services if item.srv_type is ChangeState)
    service.callback = partial(answer, service.callback)
