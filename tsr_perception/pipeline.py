"""The one pipeline behind the library, the command line and the node.

`Pipeline.process` takes a frame from `inputs/` through these steps:

1. Locate and classify. `backends/` runs the networks of a `bundle/`, with `stages/` around them.
2. Guard. Each crop is inspected, and must pass the checks of `guard/trust.py`.
3. Track. `track/` pools each sign's evidence into a verdict, and emits its events. `edge/` gives
   second opinions, which only stills wait for.
4. Advise. `advise/` turns the events and the camera's faults into the driving mode.
5. Arbitrate. `limit/` turns the passed signs, `ego/`'s odometer and `roadmap/`'s observations into
   the speed limit and the speed cap.

No step knows a sign by name: `bundle/labels.py` gives names their meaning.
Training and attacks are in `offline_training`.
"""

import os
import re
import time
import weakref
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, closing
from functools import partial
from itertools import count, islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from msgspec.structs import asdict, force_setattr, replace

from tsr_perception.advise.health import CameraHealth
from tsr_perception.advise.modes import Advice, edge_causes, worst
from tsr_perception.backends.base import CANDIDATES
from tsr_perception.backends.selection import open_backend
from tsr_perception.bundle.storage import load_bundle
from tsr_perception.camera_state import CameraState
from tsr_perception.collect.collector import CropCollector
from tsr_perception.collect.store import CropStore
from tsr_perception.collect.views import SignViews
from tsr_perception.common import geometry
from tsr_perception.common.arrays import Array, Boxes, Image
from tsr_perception.common.errors import InputError
from tsr_perception.edge.client.requests import Edge, opinions_on_stills
from tsr_perception.edge.client.startup import start_edge
from tsr_perception.ego.estimates import Odometry
from tsr_perception.guard.assessment import Assessment, FrameAssessment
from tsr_perception.guard.inspection import choose_inspection, weakness
from tsr_perception.guard.verdicts import Judge
from tsr_perception.inputs.encodings import RawFrame
from tsr_perception.inputs.measurements import Measurement
from tsr_perception.limit.state import restore_state
from tsr_perception.limit_estimator import LimitEstimator
from tsr_perception.results import CropResult, FrameResult, LimitState
from tsr_perception.roadmap.storage import open_map
from tsr_perception.settings import DEFAULT_FPS, LIVE_SETTINGS, Settings, checked
from tsr_perception.stages import cropping, detection, placement
from tsr_perception.stages.classification import Prediction, softmax
from tsr_perception.status import Status
from tsr_perception.track.clock import check_stamp
from tsr_perception.track.events import Event
from tsr_perception.track.inspection_reuse import reusable_prediction
from tsr_perception.track.plates import assign_plates
from tsr_perception.track.track import Track

FAINTEST = 1e-3  # Weaker peaks are the locator's noise, whatever `min_score` is.
CROWDED = f"the frame is full of signs, and only {CANDIDATES} are read"


class Detections(NamedTuple):
    """A frame's, one for each sign. Boxes are in whole pixels."""

    boxes: Boxes
    crop_boxes: Boxes  # With the margin that the networks were trained on.
    plain: list[Prediction]  # The classifier's, before the guard.


def _parse_optional_cameras(text: str) -> frozenset[int]:
    items = text.replace(",", " ").split()
    if not all(re.fullmatch("[1-9][0-9]{0,8}", item) for item in items):
        raise InputError(
            f"optional_cameras is {text!r}; give camera indices from 1 on, such as 1,2. "
            "Camera 0 sets the limit, so it is required"
        )
    return frozenset(map(int, items))


class Pipeline:
    """Finds, names and follows signs. Use it from one thread at a time.

    The keywords are the fields of `Settings`.
    """

    def __init__(self, **settings: Any) -> None:
        given = {k: os.fspath(x) if isinstance(x, os.PathLike) else x for k, x in settings.items()}
        if isinstance(indices := given.get("optional_cameras"), list | tuple | set):
            given["optional_cameras"] = ",".join(map(str, indices))
        self.settings = checked(Settings, given)
        self._optional_cameras = _parse_optional_cameras(self.settings.optional_cameras)
        self._health: dict[int, CameraHealth] = defaultdict(partial(CameraHealth, self.settings))
        self.bundle = load_bundle(self.settings.bundle)
        self._margin = self.bundle.manifest.preprocessing.crop_margin
        with ExitStack() as stack:
            path = self.settings.map
            self.roadmap = stack.enter_context(closing(open_map(Path(path)))) if path else None
            self._collector = self._open_collector(stack)
            connect = start_edge(self.bundle, self.settings, stack)
            self.backend, self.backend_reason = open_backend(self.bundle, self.settings)
            self.edge: Edge | None = connect() if connect else None
            self._close = weakref.finalize(self, stack.pop_all().close)
        self.labels = self.bundle.labels
        self.weakness = weakness(self.bundle.manifest, self.settings.defence)
        self.stage_ms: dict[str, float] = {}
        self.is_crowded = False  # Whether the last frame may have had more signs than are read.
        self._thresholds = self.bundle.manifest.thresholds
        self._inspection = choose_inspection(self.bundle.manifest, self.settings.defence)
        self._judge = Judge(self.bundle.manifest)
        self._lap_start = 0.0
        self.reset()

    def _open_collector(self, stack: ExitStack) -> CropCollector | None:
        if not self.settings.save_crops:
            return None
        store = CropStore(Path(self.settings.save_crops), self.settings.save_crops_mb)
        collector = CropCollector(stack.enter_context(closing(store)), self._margin)
        stack.callback(collector.finish)
        return collector

    def reset(self) -> None:
        """Forget all tracks, the limit and the cap, and count frames from 0, as for new footage."""
        self._start(0.0, 1)

    def restart(self, now: float, camera_count: int = 1) -> None:
        """Reset everything but the cap, and start the timeouts of `camera_count` cameras."""
        previous = self._estimator.state
        self._start(now, camera_count)
        self._estimator.state = restore_state(replace(previous, distance_m=0.0), None, "unknown")

    def _start(self, now: float, camera_count: int) -> None:
        for camera in self._health.keys() - range(camera_count):
            del self._health[camera]
        for camera in range(camera_count):
            self._health[camera].restart(now)
        new_state = partial(CameraState, count(), self._judge, self.settings)
        self._cameras: dict[int, CameraState] = defaultdict(new_state)
        self._estimator = LimitEstimator(self.settings, self.roadmap, frozenset(self.labels))
        self._views = SignViews(self._margin)
        if self._collector:
            self._collector.finish()

    def close(self) -> None:
        """Ends the link, a local edge, the map and the saving of crops. It then runs alone."""
        self.edge = self.roadmap = self._collector = None
        self._estimator.close_map()
        self._close()

    def __enter__(self) -> "Pipeline":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def change(self, **settings: Any) -> None:
        """Sets regions and thresholds from the next frame on. The tracks and the limit stay."""
        if fixed := sorted(settings.keys() - set(LIVE_SETTINGS)):
            raise InputError(f"{fixed[0]} cannot change while running; make a new pipeline")
        wanted = checked(Settings, asdict(self.settings) | settings)
        for name in settings:  # In place, since every stage holds these very settings.
            force_setattr(self.settings, name, getattr(wanted, name))

    def reset_limit(self) -> None:
        """Forget the limit and the cap on the operator's request, and keep the tracks."""
        self._estimator.reset_limit()

    def restore_speed_cap(self, kph: int | None, state: LimitState = "limited") -> None:
        """Start from the `speed_cap_kph` and `speed_cap_state` of an earlier run.

        A cap that is already lower stays.
        """
        is_number = isinstance(kph, int) and kph > 0
        expected = {
            "limited": is_number,
            "unlimited": kph is None,
            "unknown": is_number or kph is None,
        }
        if not expected.get(state):
            raise InputError(f"kph={kph!r} with state={state!r} is no speed cap")
        self._estimator.state = restore_state(self._estimator.state, kph, state)

    def get_health(self, camera: int) -> CameraHealth:
        return self._health[camera]

    def get_edge_advice(self) -> Advice:
        return worst(edge_causes(self.edge.trouble if self.edge else ""))

    def get_status(self, now: float) -> Status:
        """Return the mode over all cameras, the limit and the cap, between two frames."""
        advice = [
            health.get_advice(now)
            for camera, health in self._health.items()
            if camera not in self._optional_cameras
        ]
        advice.append(self.get_edge_advice())
        return self._estimator.get_status(worst(advice), self._health[0].is_dead(now))

    def observe(self, measurement: Measurement) -> None:
        """Takes the vehicle's latest `Fix` or `Speed`, which count from the next frame on."""
        if not self.settings.stills:
            self._estimator.add_measurement(measurement)

    def process(
        self,
        frame: Image | RawFrame,
        stamp: float | None = None,
        source: str = "",
        camera: int = 0,
        now: float | None = None,
    ) -> FrameResult:
        """The signs in a camera's next frame. `stamp` is in seconds; 30 frames a second if None.

        Each camera has its own tracks, and only camera 0 sets the speed limit. `now` is a live
        camera's time of arrival, against which the frame's age is checked.
        """
        started = self._lap_start = time.perf_counter()
        frame = frame if isinstance(frame, RawFrame) else RawFrame.from_bgr(frame)
        raw, state = frame.upright, self._cameras[camera]
        stamp = state.frame_count / DEFAULT_FPS if stamp is None else check_stamp(stamp)
        health, is_live = self._health[camera], now is not None
        if now is None:
            now = stamp
        else:
            stamp = health.check_header(frame, stamp, now)

        boxes, scores = self._locate(raw, camera, stamp)
        self._lap("locate")
        found = self._classify(raw, boxes, scores)
        self._lap("classify")
        if self.settings.stills:
            assessed, events = self._assess_still(state, raw, found), list[Event]()
        else:
            assessed, events = self._assess_tracks(camera, raw, found, stamp)
        if is_live or not self.settings.stills:
            health.check_image(frame, state.tracker.clock.now)
        if self.is_crowded:
            health.add_note("crowd", CROWDED, now)
        causes = [
            *state.suspects.causes(events),
            *edge_causes(self.edge.trouble if self.edge else ""),
        ]
        advice = health.record_frame(causes, state.tracker.clock.step_s, now)
        estimator, signs = self._estimator, assessed.signs(self.labels, self._is_reported)
        if camera == 0:
            estimator.finish_frame(events, state.tracker.clock, bool(health.image_fault))
        status = estimator.get_status(advice, not camera and health.is_dead(now))
        if self.roadmap and status.position and not camera:
            self._views.keep(signs, raw)
        disagreements = [
            replace(x, crop=self._views.jpeg(x.track))
            for x in estimator.disagreements
            if not camera
        ]
        self._lap("track")

        state.frame_count += 1
        result = FrameResult(
            frame=state.frame_count - 1,
            source=source,
            stamp=stamp,
            latency_ms=round((self._lap_start - started) * 1000, 2),
            mode=advice.mode,
            mode_reason=advice.reason,
            mode_cause=advice.cause,
            speed_limit_kph=status.limit.kph,
            limit_state=status.limit.state,
            limit_source=status.limit.source,
            limit_condition=status.limit.condition,
            limit_reason=status.limit.reason,
            speed_cap_kph=status.cap.kph,
            speed_cap_state=status.cap.state,
            speed_cap_reason=status.cap.reason,
            speed_cap_rise=status.cap.rise,
            speed_m_s=status.speed_m_s,
            signs=signs,
            passed=[] if camera else estimator.passed,
            position=status.position,
            limit_ahead=status.ahead,
            map_reason=status.map_reason,
            disagreements=disagreements,
        )
        if is_live:
            health.record_latency(result.latency_ms)
        if self._collector:
            self._collector.add(raw, result)
        return replace(result, signs=placement.placed(signs, frame))

    def classify(self, crops: Iterable[Image]) -> Iterator[CropResult]:
        """A verdict for each ready-cut crop, in order."""
        remaining = iter(crops)
        while batch := [RawFrame.from_bgr(crop).bgr for crop in islice(remaining, CANDIDATES)]:
            for assessment in self._assess_crops(self.read_crops(batch), batch):
                yield CropResult(source="", **assessment.fields(self.labels))

    def read_crops(self, crops: Sequence[Image]) -> list[Prediction]:
        """All that the networks say of up to 64 crops, before any threshold is applied."""
        predictions = list(map(Prediction, softmax(self.backend.read_crops(crops))))
        if self._inspection:
            return self._inspection.predictions(predictions, self.backend.inspect_crops(crops))
        return predictions

    def _lap(self, stage: str) -> None:
        now = time.perf_counter()
        self.stage_ms[stage], self._lap_start = (now - self._lap_start) * 1000, now

    def _locate(self, frame: RawFrame, camera: int, stamp: float) -> tuple[Boxes, Array]:
        region = detection.region_in_pixels(self.settings.region, frame.width, frame.height)
        floor = self._thresholds.presence
        if self.settings.min_score is not None:
            floor = min(floor, max(self.settings.min_score, FAINTEST))
        is_whole = self.settings.stills or not self.backend.takes_windows
        wait_s = 0 if is_whole else self.settings.search_wait_s
        locator = partial(self.backend.locate, frame, camera=camera)
        found = self._cameras[camera].search.locate(locator, region, stamp, wait_s, floor)
        self.is_crowded = bool(found[-1, 4] >= self._thresholds.presence)
        return detection.select(found, region, floor)

    def _classify(self, frame: RawFrame, boxes: Boxes, scores: Array) -> Detections:
        if not len(boxes):
            return Detections(boxes, boxes, [])
        loose = geometry.grow(boxes, self._margin)
        tight, loose = geometry.to_pixels(np.array([boxes, loose]), frame.width, frame.height)
        plain = list(map(Prediction, softmax(self.backend.read_boxes(loose)), scores.tolist()))
        kept = detection.one_for_each_sign(boxes, np.array([item.presence for item in plain]))
        return Detections(tight[kept], loose[kept], [plain[index] for index in kept])

    def _inspect(
        self, found: Detections, matches: dict[int, Track], now: float
    ) -> list[Prediction]:
        """Adds the guard's evidence. Scenery needs none, and a settled track lends its last."""
        plain = found.plain
        if not self._inspection:
            return plain
        done = {
            index: spared
            for index, prediction in enumerate(plain)
            if (spared := reusable_prediction(self._judge, matches.get(index), prediction, now))
        }
        if due := [index for index in range(len(plain)) if index not in done]:
            outputs = self.backend.inspect_boxes(found.crop_boxes[due])
            inspected = self._inspection.predictions([plain[index] for index in due], outputs)
            done.update(zip(due, inspected, strict=True))
        return [done[index] for index in range(len(plain))]

    def _assess_tracks(
        self, camera: int, frame: RawFrame, found: Detections, stamp: float
    ) -> tuple[FrameAssessment, list[Event]]:
        """Each sign by its whole track. The edge's answers count from a later frame on."""
        state = self._cameras[camera]
        clock = state.tracker.clock
        clock.tick(stamp)
        # Other cameras set no limit, so their signs are passed by time alone.
        odometry, expected = (
            (Odometry(), None) if camera else self._estimator.begin_frame(stamp, clock)
        )
        state.tracker.begin(frame.width, frame.height, odometry, expected)
        matches = state.tracker.match(found.boxes, found.plain)
        predictions = self._inspect(found, matches, state.tracker.clock.now)
        self._lap("guard")
        state.edge_requests.collect()
        tracks, plates, events = state.tracker.update(found.boxes, predictions, matches)
        if self.edge:
            state.edge_requests.send(self.edge, tracks, found.crop_boxes, frame)
        assessments = [Assessment(x.pooled, x.judgement, x.opinion, x.identity) for x in tracks]
        return FrameAssessment(found.boxes, assessments, plates), events

    def _assess_still(
        self, state: CameraState, frame: RawFrame, found: Detections
    ) -> FrameAssessment:
        state.tracker.clock.tick(state.frame_count / DEFAULT_FPS)  # Their stamps are unrelated too.
        predictions = self._inspect(found, {}, state.tracker.clock.now)
        self._lap("guard")
        crops = cropping.cut(frame.bgr, found.crop_boxes) if self.edge else []
        assessments = self._assess_crops(predictions, crops)
        labels = [self._judge.labels[prediction.class_id] for prediction in predictions]
        verdicts = [assessment.judgement.verdict for assessment in assessments]
        plates = assign_plates(found.boxes.tolist(), labels, verdicts)
        return FrameAssessment(found.boxes, assessments, plates)

    def _assess_crops(
        self, predictions: Sequence[Prediction], crops: Sequence[Image]
    ) -> list[Assessment]:
        """Each by itself. This waits for the edge."""
        edge, judge = self.edge, self._judge
        opinions = opinions_on_stills(edge, judge, predictions, crops) if edge else {}
        return [
            Assessment(item, judge.merged(item, opinions.get(index)), opinions.get(index))
            for index, item in enumerate(predictions)
        ]

    def _is_reported(self, assessment: Assessment) -> bool:
        prediction, verdict = assessment.prediction, assessment.judgement.verdict
        if self.settings.min_score is not None:
            return prediction.score >= self.settings.min_score
        return verdict != "unknown" or self._judge.open_set.is_a_sign(prediction)
