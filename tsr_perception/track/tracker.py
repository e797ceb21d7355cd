"""The tracker: creates, matches, merges and ends tracks, and emits their events."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from tsr_perception.common.arrays import Boxes
from tsr_perception.ego.estimates import Odometry
from tsr_perception.guard.trust import TAMPERED
from tsr_perception.guard.verdicts import TRUSTED, Judge
from tsr_perception.settings import Settings
from tsr_perception.stages.classification import Prediction
from tsr_perception.track.association import REACH, associate, costs
from tsr_perception.track.clock import Clock
from tsr_perception.track.events import Dropped, Event, Passed, Seen
from tsr_perception.track.expectation import Expectation
from tsr_perception.track.lost_signs import summarise
from tsr_perception.track.motion import Motion, Point
from tsr_perception.track.plates import assign_plates
from tsr_perception.track.track import EdgeAnswer, Track
from tsr_perception.track.verdicts import CONTRADICTED, judge_track

LOST_S = 0.09  # A sign that is missed for less time has only blinked.
MOST_TRACKS = 256  # While the vehicle stands, no lost sign is passed, so they would pile up.


class Update(NamedTuple):
    tracks: list[Track]  # By find.
    plates: dict[int, int]  # By find, its sign's.
    events: list[Event]


class Tracker:
    """For one camera. For each frame, call `clock.tick`, `begin`, `match` and `update`."""

    def __init__(self, identities: Iterator[int], judge: Judge, settings: Settings) -> None:
        self.clock = Clock()
        self._identities, self._judge, self._settings = identities, judge, settings
        self._tracks: list[Track] = []
        self._events: list[Event] = []
        self._width = self._height = 0
        self._odometry = Odometry()
        self._expected: Expectation | None = None

    def begin(
        self, width: int, height: int, odometry: Odometry, expected: Expectation | None = None
    ) -> None:
        self._odometry, self._expected = odometry, expected
        if self.clock.has_broken:
            for track in [track for track in self._tracks if track.is_closed]:
                self._end(track, Dropped(track.identity))
        if self.clock.has_jumped or (width, height) != (self._width, self._height):
            for track in self._tracks:
                self._lose(track)
                track.is_closed = True
        self._width, self._height = width, height

    def match(self, boxes: Boxes, predictions: Sequence[Prediction]) -> dict[int, Track]:
        """The tracks that go on, by find."""
        tracks = [track for track in self._tracks if not track.is_closed]
        points = list(map(self._point, boxes.tolist()))
        return associate(tracks, points, predictions, self.clock.now + self.clock.doubt_s)

    def hear(self, track: Track, answer: EdgeAnswer) -> None:
        track.answer = answer

    def update(
        self, boxes: Boxes, predictions: Sequence[Prediction], matches: dict[int, Track]
    ) -> Update:
        """`matches` is what `match` found; the readings may have been inspected since."""
        corners = boxes.tolist()
        tracks = [
            self._see(matches.get(index), box, prediction)
            for index, (box, prediction) in enumerate(zip(corners, predictions, strict=True))
        ]
        seen = [track.history[-1][1] for track in tracks]
        plates = assign_plates(corners, [x.labels[0] for x in seen], [x.verdict for x in seen])
        for plate, sign in plates.items():
            hung_s = tracks[sign].plates.get(tracks[plate], 0.0)
            tracks[sign].plates[tracks[plate]] = hung_s + self.clock.period_s
        for track in [track for track in self._tracks if track.last_seen < self.clock.now]:
            self._miss(track)
        events, self._events = self._events, []
        return Update(tracks, plates, events)

    def _point(self, box: Sequence[float]) -> Point:
        left, top, right, bottom = box
        x, y = (left + right - self._width) / 2, (top + bottom - self._height) / 2
        size = max(right - left, bottom - top, 1)
        return Point(x / self._width, y / self._width, size / self._width)

    def _is_disc_of(self, track: Track, prediction: Prediction) -> bool:
        """Near a zone's sign, the locator often boxes only its disc, which is a plain limit."""
        labels = self._judge.labels
        whole, part = labels[track.pooled.class_id], labels[prediction.class_id]
        is_zone = track.trusted_as == track.pooled.class_id and whole.area == "zone"
        return is_zone and not part.area and whole.limit_kph == (part.limit_kph or 0)

    def _see(self, track: Track | None, box: Sequence[float], prediction: Prediction) -> Track:
        judge, clock, point = self._judge, self.clock, self._point(box)
        if track and self._is_disc_of(track, prediction):
            prediction, point = (
                track.latest,
                point._replace(size=track.motion.expected(clock.now).size),
            )
        size_px, near_share = round(point.size * self._width), self._settings.near_share
        if track:
            track.absorb(point, size_px, prediction, clock, self._odometry)
        else:
            motion = Motion(point, clock.now, self._odometry, near_share)
            track = Track(next(self._identities), motion, size_px, prediction)
            self._tracks.append(track)
        if judge.open_set.is_known(prediction):
            track.confirm()
        judgement = judge_track(judge, track, clock.now, self._settings.confirm_frames)
        label, expected = judge.labels[track.pooled.class_id], self._expected
        if judgement == TRUSTED and expected and expected.contradicts(label, track.motion.nearness):
            judgement = CONTRADICTED
        track.settle(judgement)
        is_suspect = track.judgement.verdict == "suspect"
        seen = Seen(
            track.identity,
            track.judgement.verdict,
            labels=tuple(judge.labels[class_id] for class_id in track.class_ids()),
            trusted_as=None if track.trusted_as is None else judge.labels[track.trusted_as],
            tamper=track.pooled.tamper,
            is_tampered=is_suspect and TAMPERED in judge.failed_checks(track.pooled),
            is_faint=judge.open_set.is_faint(track.pooled),
            is_expected=bool(expected and expected.confirms(label)),
            is_contradicted=judgement == CONTRADICTED,
            nearness=point.size / near_share,
            span_s=clock.period_s,
        )
        track.history.append((clock.now, seen))
        if track.confirmations:  # Scenery has no life to tell of.
            self._events.append(seen)
        return track

    def _miss(self, track: Track) -> None:
        track.missed_s = self.clock.now - track.last_seen
        if track.missed_s >= LOST_S:
            self._lose(track)
        if not track.confirmations and track.is_hidden:
            self._tracks.remove(track)
        elif track.passing and (
            track.passing.is_due(self.clock.now, self._odometry) or len(self._tracks) > MOST_TRACKS
        ):
            if successor := self._successor(track):
                successor.motion.inherit(track.motion)
            if track.lost and not successor and track.passing.passage != "none":
                self._end(track, Passed(track.identity, track.lost))
            else:
                self._end(track, Dropped(track.identity))

    def _lose(self, track: Track) -> None:
        if track.lost or not track.confirmations:
            return
        aspect, (x, y, _) = self._height / self._width, track.motion.last
        left, top, right, bottom = (side - 0.5 for side in self._settings.region)
        view = left, top * aspect, right, bottom * aspect
        track.passing = track.motion.passing(
            view, self.clock.period_s, abs(self._odometry.speed_m_s)
        )
        is_clear = self._judge.without_edge(track.pooled) == TRUSTED
        track.lost = summarise(track, (x + 0.5, y / aspect + 0.5), track.passing, is_clear)
        self._events.append(track.lost)

    def _successor(self, lost: Track) -> Track | None:
        """A later track that has turned out to be the lost sign, which is thus still ahead."""
        assert lost.lost
        later = [
            track
            for track in self._tracks
            if track.motion.first_seen > lost.last_seen and track.confirmations and not track.lost
            if self._judge.labels[track.pooled.class_id] == lost.lost.label
        ]
        for track in later:
            if costs([lost], [track.motion.last], [track.pooled], self.clock.now).item() < REACH:
                return track
        return None

    def _end(self, track: Track, event: Passed | Dropped) -> None:
        self._tracks.remove(track)
        if track.confirmations:
            self._events.append(event)
