"""The lifecycle node: a thin shell around the pipeline."""

import secrets
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from rcl_interfaces.msg import SetParametersResult
from rclpy.clock import Clock, ClockType
from rclpy.lifecycle import LifecycleNode, LifecycleState, TransitionCallbackReturn
from rclpy.parameter import Parameter
from std_srvs.srv import Trigger

from trt_engines.library import EngineError
from tsr_perception.advise.modes import Advice
from tsr_perception.common.errors import InputError
from tsr_perception.limit.cap import SpeedCap
from tsr_perception.limit.law import Limit
from tsr_perception.ros import parameters
from tsr_perception.ros.cap_store import CapStore
from tsr_perception.ros.feed import CameraFeed
from tsr_perception.ros.lifecycle import logging_errors, refuse_invalid_transitions
from tsr_perception.ros.parameters import DECLARATIONS
from tsr_perception.ros.perception import Perception
from tsr_perception.ros.publishers import Publishers
from tsr_perception.ros.status import NodeState, StatusPublisher
from tsr_perception.settings import LIVE_SETTINGS, checked
from tsr_perception.status import Status

TICK_S = 0.1


class SignGuardNode(LifecycleNode):
    def __init__(self, overrides: Mapping[str, object], default_cap_file: str = "") -> None:
        """`overrides` win over every parameter file and `-p`.

        `default_cap_file` is used while the parameter `cap_file` is empty.
        """
        given = [Parameter(name, value=value) for name, value in overrides.items()]
        super().__init__("sign_guard", parameter_overrides=given)
        refuse_invalid_transitions(self)
        for declared in DECLARATIONS:
            parameters.declare(self, declared)
        parameters.warn_of_unknown(self)
        self.add_on_set_parameters_callback(self._check_change)
        self._status, self._outputs = StatusPublisher(self), Publishers(self)
        self._cap_store, self._default_cap_file = CapStore(), default_cap_file
        self._instance_id = secrets.randbits(64)
        self.create_service(Trigger, "~/reset_limit", self._reset_limit)
        self._perception: Perception | None = None
        self._idle_reason = "not configured"  # Empty while active.
        self._earlier_counts = (0, 0)  # Of the frames before the last clean-up.
        # Simulated time stands still until the bag plays, and the bag waits for this timer.
        self.create_timer(TICK_S, self._tick, clock=Clock(clock_type=ClockType.STEADY_TIME))

    def _check_change(self, changes: list[Parameter]) -> SetParametersResult:
        live: dict[str, Any] = {}
        for declared in DECLARATIONS:
            ours = [change for change in changes if change.name in declared.__struct_fields__]
            # Dynamic typing would let a value that is not set undeclare its parameter.
            if unset := [change.name for change in ours if change.value is None]:
                return SetParametersResult(successful=False, reason=f"{unset[0]} needs a value")
            wanted = parameters.values(ours)
            live |= {name: wanted[name] for name in wanted.keys() & LIVE_SETTINGS}
            fixed = {name: value for name, value in wanted.items() if name not in live}
            if self._perception and fixed != parameters.read(self, fixed):
                reason = "this parameter is read on configure; deactivate and clean up first"
                return SetParametersResult(successful=False, reason=reason)
            try:
                checked(declared, wanted)
            except InputError as error:
                return SetParametersResult(successful=False, reason=str(error))
        if self._perception:
            self._perception.pipeline.change(**live)
        return SetParametersResult(successful=True)

    def _reset_limit(self, _: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        if not self._perception:
            return Trigger.Response(success=False, message="the node is not configured")
        self._perception.pipeline.reset_limit()
        self.get_logger().warning("the limit and the speed cap were reset through ~/reset_limit")
        self._tick()
        return Trigger.Response(success=True, message="the limit and the speed cap are reset")

    def _now(self) -> float:
        return float(self.get_clock().now().nanoseconds / 1e9)

    def _release(self, idle_reason: str) -> None:
        self._earlier_counts, self._idle_reason = self._counts(), idle_reason
        perception, self._perception = self._perception, None
        if perception:
            perception.close()

    @property
    def _feeds(self) -> list[CameraFeed]:
        return self._perception.feeds if self._perception else []

    @logging_errors
    def on_configure(self, state: LifecycleState) -> TransitionCallbackReturn:
        self._idle_reason = "loading the models; building engines for a GPU takes minutes"
        self._tick()
        try:
            cap_file = self.get_parameter("cap_file").value or self._default_cap_file
            self._cap_store.open_file(Path(cap_file).expanduser() if cap_file else None)
            self._perception = Perception(self, self._on_images)
        except (InputError, EngineError, OSError) as error:
            self._idle_reason = f"cannot start: {error}"
            self.get_logger().error(self._idle_reason)
            return TransitionCallbackReturn.FAILURE
        self._outputs.offer_debug_images(len(self._feeds))
        pipeline, self._idle_reason = self._perception.pipeline, "not active"
        self._instance_id, cap = secrets.randbits(64), self._cap_store.cap
        pipeline.restore_speed_cap(cap.kph, cap.state)
        self.get_logger().info(f"{pipeline.backend.description} ({pipeline.backend_reason})")
        if pipeline.weakness:
            self.get_logger().warning(pipeline.weakness)
        return TransitionCallbackReturn.SUCCESS

    @logging_errors
    def on_activate(self, state: LifecycleState) -> TransitionCallbackReturn:
        assert self._perception
        self._perception.pipeline.restart(self._now(), len(self._feeds))
        for feed in self._feeds:
            self.get_logger().info(f"active, listening on {feed.camera.topic}")
        self._idle_reason = ""
        return TransitionCallbackReturn.SUCCESS

    @logging_errors
    def on_deactivate(self, state: LifecycleState) -> TransitionCallbackReturn:
        for feed in self._feeds:
            feed.camera.unsubscribe()
        self._idle_reason = "not active"
        return TransitionCallbackReturn.SUCCESS

    @logging_errors
    def on_cleanup(self, state: LifecycleState) -> TransitionCallbackReturn:
        self._release("not configured")
        return TransitionCallbackReturn.SUCCESS

    on_shutdown = on_cleanup

    @logging_errors
    def on_error(self, state: LifecycleState) -> TransitionCallbackReturn:
        self._release("not configured, after an error that is in the node's log")
        return TransitionCallbackReturn.SUCCESS

    def destroy_node(self) -> None:
        self._release("not configured")
        super().destroy_node()

    def _counts(self) -> tuple[int, int]:
        received, rejected = self._earlier_counts
        return (
            received + sum(feed.health.received for feed in self._feeds),
            rejected + sum(feed.health.rejected for feed in self._feeds),
        )

    def _save_cap(self, cap: SpeedCap) -> None:
        try:
            self._cap_store.save(cap)
        except OSError as error:
            self.get_logger().error(f"cannot write cap_file, so it is out of date: {error}")

    def _collect_state(self, now: float) -> NodeState:
        """Save the cap, and return the state to publish."""
        status = self._perception.pipeline.get_status(now) if self._perception else None
        if status:
            self._save_cap(status.cap)
        if status is None or self._idle_reason:
            reason = self._idle_reason
            advice, limit = Advice("not_active", reason), Limit(None, reason)
            status = Status(advice, limit, self._cap_store.cap, map_reason=reason)
        feeds = self._perception.required_feeds if self._perception else []
        is_listening = bool(feeds) and all(feed.camera.is_subscribed for feed in feeds)
        return NodeState(status, self._instance_id, is_listening, *self._counts())

    def _on_images(self, number: int, messages: list[Any]) -> None:
        if not self._idle_reason:
            started = time.monotonic()
            self._feeds[number].answer(messages, self._outputs, self._now())
            state = self._collect_state(self._now())
            self._status.publish_after_frame(state, time.monotonic() - started)

    def _tick(self) -> None:
        if self._perception and not self._idle_reason:
            self._perception.follow()
        now = self._now()
        self._status.publish_if_due(self._collect_state(now), self._perception, now)
