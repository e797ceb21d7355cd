"""Chooses the signs that are worth a review: suspect, unknown, or at odds with the map."""

from typing import NamedTuple

import msgspec

from tsr_perception.bundle.labels import OTHER_SIGN
from tsr_perception.collect.store import CropStore
from tsr_perception.collect.views import KEPT_TRACKS, SignViews, view_of
from tsr_perception.common.arrays import Image
from tsr_perception.inputs.encodings import RawFrame
from tsr_perception.results import FrameResult, Sign

GONE_S = 1.0  # A track that was not seen for this long has had its last word.
SMALLEST_PX = 24  # Nobody could label a smaller view.
DOUBTFUL = ("suspect", "unknown")


class _Latest(NamedTuple):
    sign: Sign
    result: FrameResult


class CropCollector:
    def __init__(self, store: CropStore, margin: float) -> None:
        self._store, self._margin, self._views = store, margin, SignViews(margin)
        self._open: dict[int, _Latest] = {}
        self._trusted: dict[int, _Latest] = {}  # The map may yet contradict these.

    def _save(self, latest: _Latest, views: list[Image], disagreement: str = "") -> None:
        sign, result = latest
        facts = {
            **msgspec.structs.asdict(sign),
            **{key: getattr(result, key) for key in ("source", "frame", "stamp", "position")},
            "disagreement": disagreement,
        }
        if legible := [view for view in views if max(view.shape) >= SMALLEST_PX]:
            self._store.save(
                OTHER_SIGN if sign.verdict == "unknown" else sign.label, legible, facts
            )

    def _end(self, track: int) -> None:
        latest = self._open.pop(track)
        if latest.sign.verdict in DOUBTFUL:
            self._save(latest, self._views.of(track))
        else:
            self._trusted[track] = latest
            if len(self._trusted) > KEPT_TRACKS:
                del self._trusted[next(iter(self._trusted))]

    def add(self, frame: RawFrame, result: FrameResult) -> None:
        self._views.keep(result.signs, frame)
        for sign in result.signs:
            if sign.track is not None:
                self._open[sign.track] = _Latest(sign, result)
            elif sign.verdict in DOUBTFUL:
                self._save(_Latest(sign, result), [view_of(sign, frame, self._margin)])
        named = {x.track: str(x) for x in result.disagreements if x.track is not None}
        for track, (_, last) in list(self._open.items()):
            is_gone = last.source == result.source and abs(result.stamp - last.stamp) > GONE_S
            if is_gone or track in named or len(self._open) > KEPT_TRACKS // 2:
                self._end(track)
        for track in named.keys() & self._trusted.keys():
            self._save(self._trusted.pop(track), self._views.of(track), named[track])

    def finish(self) -> None:
        """Ends every track, as at the end of the footage."""
        for track in list(self._open):
            self._end(track)
        self._trusted, self._views = {}, SignViews(self._margin)
