"""`Simulator`: drives the real pipeline and the relay's logic through a scenario."""

import logging
import math
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from typing import Any, NamedTuple

from offline_training.simulation.camera import SimulatedCamera, SimulationMode
from offline_training.simulation.expectations import check_expectations, select_frames
from offline_training.simulation.network_outputs import NetworkOutputs
from offline_training.simulation.rise_checker import RiseReport, RiseRules, Violation, check_rises
from offline_training.simulation.road import RoadBuilder
from offline_training.simulation.scenario import Scenario
from offline_training.simulation.sign_images import SignImages
from offline_training.simulation.trace import Output
from offline_training.simulation.world import World
from tsr_perception.common.errors import InputError
from tsr_perception.edge.client.requests import Edge
from tsr_perception.pipeline import Pipeline
from tsr_perception.relay.governor import SpeedGovernor
from tsr_perception.relay.report import CapReport
from tsr_perception.relay.settings import RelaySettings
from tsr_perception.results import FrameResult
from tsr_perception.settings import LIVE_SETTINGS, checked
from tsr_perception.status import Status

# A scenario file cannot select models, write files or open connections.
SCENARIO_SETTINGS = (
    *LIVE_SETTINGS,
    *("country", "mode_hold_s", "optional_cameras"),
    *("camera_timeout_s", "camera_start_s", "dead_picture_s", "blank_levels"),
)
ResultCallback = Callable[[int, FrameResult], None]  # Takes the frame's index and its result.


class Drive(NamedTuple):
    world: World
    outputs: list[Output]  # One per frame of `world`.
    rises: RiseReport
    unmet_expectations: list[Violation]
    scripted_labels: set[str]  # Labels for which the image source had no image.

    @property
    def violations(self) -> list[Violation]:
        return sorted([*self.rises.violations, *self.unmet_expectations])


def _create_output(status: Status, relay_kph: float, unknown_kph: float) -> Output:
    limit, cap = status.limit, status.cap
    cap_kph, is_cap_known = cap.kph or math.inf, cap.state != "unknown"
    return Output(
        None if limit.state == "unknown" else limit.kph or math.inf,
        cap_kph if is_cap_known else min(cap_kph, unknown_kph),
        relay_kph,
        is_cap_known,
        limit.source or "none",
        limit.condition,
        status.advice.mode,
        cap.reason,
        status.map_reason,
        status.speed_warning,
        status.position.way if status.position else None,
    )


def _run_frames(
    world: World,
    pipeline: Pipeline,
    camera: SimulatedCamera,
    relay_settings: RelaySettings,
    on_result: ResultCallback | None,
) -> Iterator[Output]:
    """Call the pipeline and the relay as the two ROS nodes do, once per frame period."""
    governor, cameras = SpeedGovernor(relay_settings), range(world.scenario.sensors.cameras)
    is_lost = [world.get_mask("frame_loss", camera=index).tolist() for index in cameras]
    is_down, is_reset = (world.get_mask(name).tolist() for name in ("restart", "reset_limit"))
    pipeline.reset()
    pipeline.restart(0.0, len(cameras))
    status, instance_id = pipeline.get_status(0.0), 0
    steps = zip(world.times_s.tolist(), world.generate_measurements(), strict=True)
    for frame, (now, measurements) in enumerate(steps):
        if not is_down[frame]:
            if frame and is_down[frame - 1]:
                instance_id += 1
                pipeline.reset()
                pipeline.restart(now, len(cameras))
                pipeline.restore_speed_cap(status.cap.kph, status.cap.state)  # The node saves it.
            if is_reset[frame]:
                pipeline.reset_limit()
            for measurement in measurements:
                pipeline.observe(measurement)
            for index in cameras:
                if not is_lost[index][frame]:
                    image = camera.capture_frame(frame, index)
                    result = pipeline.process(image, now, "", index, now)
                    if on_result and not index:
                        on_result(frame, result)
            status = pipeline.get_status(now)
            governor.update(CapReport.from_status(status, instance_id), now)
        output = _create_output(
            status, governor.compute_command(now).kph, relay_settings.unknown_kph
        )
        yield output._replace(limit_kph=None, mode="stopped") if is_down[frame] else output


class Simulator:
    """Reuses pipelines, maps and recorded network outputs across scenarios. Close it after use."""

    def __init__(
        self, mode: SimulationMode = "replay", images: SignImages | None = None, **settings: Any
    ) -> None:
        """`settings` select the models. Without `images`, a replay scripts every sign."""
        self.roads = RoadBuilder()
        self.edge: Edge | None = None  # Only the mode `networks` has real crops to send to it.
        self._mode, self._settings = mode, settings
        self._pipelines: dict[str, Pipeline] = {}
        self.pipeline = pipeline = self._get_pipeline({})
        self.images = images or (SignImages() if mode == "networks" else None)
        self._outputs = NetworkOutputs(
            pipeline.backend, pipeline.bundle.manifest, pipeline.settings.defence, self.images
        )

    def close(self) -> None:
        self.roads.close()
        for pipeline in self._pipelines.values():
            pipeline.close()

    def _get_pipeline(self, settings: dict[str, Any]) -> Pipeline:
        if rejected := sorted(settings.keys() - set(SCENARIO_SETTINGS)):
            raise InputError(
                f"settings.{rejected[0]} is not allowed; use {', '.join(SCENARIO_SETTINGS)}"
            )
        if (key := repr(settings)) not in self._pipelines:
            self._pipelines[key] = Pipeline(**self._settings, **settings)
        return self._pipelines[key]

    def run_scenario(self, scenario: Scenario, on_result: ResultCallback | None = None) -> Drive:
        """Raise `InputError` if `scenario` is inconsistent; a failure is in the result."""
        world = World(scenario, self.roads.build_route(scenario))
        for index, expectation in enumerate(scenario.expect):
            select_frames(world, expectation, index)
        relay_settings = checked(RelaySettings, scenario.relay)
        pipeline = self._get_pipeline(scenario.settings)
        camera = SimulatedCamera(world, self._outputs, self._mode)
        with ExitStack() as stack:
            pipeline.backend, pipeline.edge, pipeline.roadmap = camera, self.edge, None
            if scenario.map:
                roadmap = self.roads.build_vehicle_map(scenario, world.route)
                pipeline.roadmap = stack.enter_context(closing(roadmap))
            # The scenario provokes the pipeline's warnings, and the timeline shows them.
            logger = logging.getLogger("tsr_perception")
            stack.callback(logger.setLevel, logger.level)
            logger.setLevel(logging.ERROR)
            outputs = list(_run_frames(world, pipeline, camera, relay_settings, on_result))
        settings = pipeline.settings
        rules = RiseRules(
            relay_settings.unknown_kph, settings.limit_expiry_m, settings.confirm_frames
        )
        return Drive(
            world,
            outputs,
            check_rises(world, outputs, rules),
            list(check_expectations(world, outputs)),
            camera.scripted_labels,
        )
