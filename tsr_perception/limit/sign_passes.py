"""The camera's source: groups the signs that the tracker reports as passed, by location."""

from collections.abc import Iterable, Iterator

from tsr_perception.ego.estimates import ASSUMED_SPEED_M_S, Odometry
from tsr_perception.limit.observations import SignObservation
from tsr_perception.limit.readings import get_doubt, supersedes
from tsr_perception.settings import Settings
from tsr_perception.track.events import Event, Lost, Passed, Seen

# Signs stand at one location if they are passed within this distance, or without a measured
# speed, within this time.
GROUP_M, GROUP_S = ASSUMED_SPEED_M_S, 1.0


class SignPassObserver:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._visible: set[int] = set()  # Tracks that may set the limit.
        self._pending: dict[int, Lost] = {}  # Out of sight and not yet reported, by track.
        self._passed: set[int] = set()  # Those of them that wait for a sign beside them.
        self._group: tuple[Lost, ...] = ()
        self._last_trusted: Lost | None = None

    @property
    def is_sign_ahead(self) -> bool:
        return bool(self._visible or self._pending)

    def _is_relevant(self, sign: Lost) -> bool:
        (left, top, right, bottom), (x, y) = self._settings.limit_region, sign.centre
        is_inside = left <= x <= right and top <= y <= bottom
        return is_inside and sign.applies_here and bool(sign.may_be) and sign.passage != "none"

    def observe_events(
        self, events: Iterable[Event], odometry: Odometry, is_blind: bool
    ) -> tuple[SignObservation, ...]:
        """If `is_blind`, the signs that were still ahead are reported as possibly passed."""
        interrupted = self._flush(odometry) if is_blind else ()
        for event in events:
            self._visible.discard(event.track)
            if isinstance(event, Passed):
                if sign := self._pending.get(event.track):
                    passes_at_m = min(sign.passes_at_m, odometry.distance_m)
                    self._passed.add(event.track)
                    self._pending[event.track] = sign._replace(passes_at_m=passes_at_m)
            elif isinstance(event, Lost) and self._is_relevant(event):
                self._pending[event.track] = event
            else:
                self._pending.pop(event.track, None)
                if isinstance(event, Seen) and event.labels[0].bears_on_the_limit:
                    self._visible.add(event.track)
        if self._passed and not is_blind:
            return tuple(self._group_signs(odometry))
        return interrupted

    def _flush(self, odometry: Odometry) -> tuple[SignObservation, ...]:
        # They would have been followed until they were close, so they are more than a glimpse.
        signs = tuple(sign._replace(passage="slow") for sign in self._pending.values())
        self._pending, self._passed, self._group, self._last_trusted = {}, set(), (), None
        return (SignObservation(signs, odometry.distance_m),) if signs else ()

    def _group_signs(self, odometry: Odometry) -> Iterator[SignObservation]:
        """Report a location once all its signs are passed, so as not to show half of a conflict."""
        group_m = GROUP_M if odometry.is_measured else max(GROUP_M, GROUP_S * odometry.speed_m_s)
        while self._passed:
            start_m = min(self._pending[track].passes_at_m for track in self._passed)
            signs = sorted(self._pending.values(), key=lambda sign: sign.passes_at_m)
            signs = [sign for sign in signs if sign.passes_at_m <= start_m + group_m]
            is_overdue = odometry.distance_m >= start_m + group_m
            if not (is_overdue or all(sign.track in self._passed for sign in signs)):
                return
            for sign in signs:
                del self._pending[sign.track]
                self._passed.discard(sign.track)
            # A close sign that was lost before these appeared is behind, whatever its estimate.
            first_seen_m = min(sign.first_seen_m for sign in signs)
            for sign in [x for x in self._pending.values() if x.is_close]:
                if sign.last_seen_m <= first_seen_m and sign.track < signs[0].track:
                    self._passed.discard(sign.track)
                    del self._pending[sign.track]
                    yield SignObservation((sign._replace(passage="slow"),), odometry.distance_m)
            if signs := list(filter(self._is_current, signs)):
                is_joined = self._group and start_m - self._group[0].passes_at_m <= group_m
                self._group = (*(self._group if is_joined else ()), *signs)
                yield SignObservation(self._group, odometry.distance_m)

    def _is_current(self, sign: Lost) -> bool:
        """Whether `sign` is not superseded by the last trusted one, which it may become."""
        if not get_doubt(sign):
            self._last_trusted = sign
            return True
        return not (self._last_trusted and supersedes(self._last_trusted, sign))
