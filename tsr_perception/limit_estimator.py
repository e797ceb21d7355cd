"""Feeds the arbiter from its sources, for each frame of camera 0, and formats its output."""

import logging
import math
from collections.abc import Collection, Sequence

from tsr_perception.advise.modes import Advice
from tsr_perception.common import geodesy
from tsr_perception.common.errors import InputError
from tsr_perception.common.geodesy import Geo
from tsr_perception.ego.estimates import Odometry, Pose
from tsr_perception.ego.motion import EgoMotion
from tsr_perception.inputs.measurements import Measurement, Speed
from tsr_perception.limit.arbiter import BLIND, arbitrate_limit
from tsr_perception.limit.law import CAMERA_FAULT, Limit
from tsr_perception.limit.observations import LimitObservations
from tsr_perception.limit.sign_passes import SignPassObserver
from tsr_perception.limit.state import NOT_YET, ArbiterState
from tsr_perception.limit.unsigned_changes import UnsignedChangeDetector
from tsr_perception.results import (
    Disagreement,
    DisagreementKind,
    LimitAhead,
    PassedSign,
    Position,
    Verdict,
)
from tsr_perception.roadmap.observer import OUTSIDE, MapObserver, MapView
from tsr_perception.roadmap.sign_memory import SignPass
from tsr_perception.roadmap.storage import RoadMap
from tsr_perception.settings import Settings
from tsr_perception.status import Status
from tsr_perception.track.clock import Clock
from tsr_perception.track.events import Event, Lost, Passed
from tsr_perception.track.expectation import Expectation

log = logging.getLogger(__name__)

SPARSE = Limit(None, "the frames are too far apart to follow a sign; stamps must be in seconds")
FRAME_GAP = "the camera's frames broke off"


def _build_disagreement(
    kind: DisagreementKind, point: Geo, sign: Lost | SignPass | None, map_label: str
) -> Disagreement:
    track, label = (sign.track, sign.label.name) if sign else (None, None)
    latitude, longitude = round(point.imag, 7), round(point.real, 7)
    return Disagreement(kind, latitude, longitude, track, label, map_label, None)


class LimitEstimator:
    """For each frame, call `begin_frame` before tracking and `finish_frame` after it."""

    def __init__(
        self, settings: Settings, roadmap: RoadMap | None, labels: Collection[str]
    ) -> None:
        self.state = ArbiterState()
        self.passed: list[PassedSign] = []  # In the last frame, as are the disagreements.
        self.disagreements: list[Disagreement] = []
        self._settings, self._ego = settings, EgoMotion()
        self._signs, self._unsigned = SignPassObserver(settings), UnsignedChangeDetector()
        self._map = MapObserver(roadmap, labels) if roadmap else None
        self._view = MapView(self._ego.get_position_error(0) if roadmap else "")
        self._pose: Pose | None = None
        self._stamp, self._has_left_map = 0.0, False
        self._masked_limit: Limit | None = None  # Replaces the limit after a jump of the stamps.

    def close_map(self, reason: str = "") -> None:
        self._map, self._view = None, MapView(reason)

    def _abandon_map(self, error: InputError) -> None:
        log.warning("%s. From here on there is no map", error)
        self.close_map(str(error))

    def reset_limit(self) -> None:
        """The last frame's road may be stale, so until the next frame it only bounds the cap."""
        road, self._view = self._view.road, self._view._replace(road=None)
        observations = LimitObservations(
            self._ego.odometry, is_blind=True, road=road, is_reset=True
        )
        self.state = arbitrate_limit(self.state, observations, self._settings)

    def add_measurement(self, measurement: Measurement) -> None:
        if isinstance(measurement, Speed):
            self._ego.add_speed(measurement)
        elif (step := self._ego.add_fix(measurement)) and self._map:
            try:
                self._map.add_fix(step)
            except InputError as error:
                self._abandon_map(error)
            if self._map and self._map.is_outside and not self._has_left_map:
                log.warning("%s, so only the camera gives the limit", OUTSIDE)
                self._has_left_map = True

    def begin_frame(self, stamp: float, clock: Clock) -> tuple[Odometry, Expectation | None]:
        """Return the odometer, and the signs that the map expects. `clock` has ticked."""
        odometry = self._ego.advance(stamp, clock.step_s, clock.gap_s)
        self._stamp, self._pose = stamp, self._ego.get_pose(stamp)
        if not self._map:
            return odometry, None
        if clock.has_jumped:  # The road stays until the next stamp says whether time has passed.
            self._view = MapView(FRAME_GAP, None if clock.has_broken else self._view.road)
        elif not self._pose:
            self._view = MapView(self._ego.get_position_error(stamp))
        else:
            try:
                self._view = self._map.observe_road(self._pose, odometry)
            except InputError as error:
                self._abandon_map(error)
        return odometry, self._view.expectation

    def finish_frame(self, events: Sequence[Event], clock: Clock, has_image_fault: bool) -> None:
        odometry, is_blind = self._ego.odometry, has_image_fault or clock.has_broken
        passed = [event.lost for event in events if isinstance(event, Passed)]
        self.passed, self.disagreements = [], []
        for sign in passed:
            verdict: Verdict = "trusted" if sign.is_trusted and sign.is_close else "suspect"
            self.passed.append(
                PassedSign(sign.track, sign.label.name, verdict, sorted(sign.plates))
            )
        for event in events:
            if isinstance(event, Lost) and event.is_clear and event.is_odometer_stuck:
                self._ego.report_unmeasured_approach(self._stamp)
        remembered = self._review_signs(passed, is_blind or clock.has_jumped)
        observations = LimitObservations(
            odometry,
            clock.step_s,
            self._signs.observe_events(events, odometry, is_blind),
            self._signs.is_sign_ahead,
            is_blind,
            self._view.road,
            remembered,
            max_sign_kph=self._view.max_sign_kph,
        )
        self.state = arbitrate_limit(self.state, observations, self._settings)
        self._masked_limit = None
        if clock.has_jumped and (clock.has_broken or self.state.limit != NOT_YET):
            self._masked_limit = SPARSE if clock.has_broken else BLIND
        if self._map:
            self._report_findings(self._map, observations)

    def _review_signs(self, passed: Sequence[Lost], is_blind: bool) -> Limit | None:
        """Return the limit of a remembered sign that is changed or missing."""
        if not self._map:
            return None
        try:
            if is_blind or not self._pose:
                self._map.interrupt()
                return None
            passes = [SignPass(x.track, x.label, x.is_clear, x.plates) for x in passed]
            findings, limit = self._map.review_signs(passes)
        except InputError as error:
            self._abandon_map(error)
            return None
        for _, sign, instead in findings:
            kind: DisagreementKind = "changed" if instead else "missing"
            self.disagreements.append(_build_disagreement(kind, sign.point, instead, sign.label))
        return limit

    def _report_findings(self, observer: MapObserver, observations: LimitObservations) -> None:
        for finding in (*self.state.findings, self._unsigned.update(observations)):
            if finding and observer.path:
                kind, distance_m, sign, kph = finding
                label = f"speed_limit_{kph:.0f}" if math.isfinite(kph) else "no_limit"
                point = observer.path.find_waypoint(distance_m).point
                self.disagreements.append(_build_disagreement(kind, point, sign, label))

    def get_status(self, advice: Advice, is_camera_dead: bool) -> Status:
        """Return the output for the last frame."""
        odometry, pose, road = self._ego.odometry, self._pose, self._view.road
        speed_m_s = None if odometry.basis == "assumed" else round(odometry.speed_m_s, 2)
        ahead = position = None
        if road and road.next_limit:
            limit = road.next_limit.to_limit("map")
            ahead = LimitAhead(limit.state, limit.kph, round(max(road.next_distance_m, 0), 1))
        if pose:
            position = Position(
                latitude=round(pose.point.imag, 7),
                longitude=round(pose.point.real, 7),
                heading_deg=round(geodesy.heading_deg(pose.heading), 1) if pose.heading else None,
                speed_m_s=speed_m_s,
                way=self._view.way,
            )
        limit, warning = self._masked_limit or self.state.limit, self._ego.get_speed_warning()
        cap, reason = self.state.cap, self._view.reason
        if is_camera_dead:
            limit, ahead, reason = CAMERA_FAULT, None, CAMERA_FAULT.reason
        return Status(advice, limit, cap, ahead, position, speed_m_s, reason, warning)
