"""A few good views of each recent track, since a sign's story is known only after it is passed."""

from collections import deque

from tsr_perception.common.arrays import Image
from tsr_perception.inputs.encodings import RawFrame
from tsr_perception.inputs.images import encode_jpeg
from tsr_perception.results import Sign
from tsr_perception.stages import cropping

KEPT_TRACKS, KEPT_VIEWS = 128, 3
NEARER = 1.25  # A sign is pictured again once it has grown by this much.
LARGEST_PX = 160  # Nearer views add blur, and no detail that the networks could use.


def view_of(sign: Sign, frame: RawFrame, margin: float) -> Image:
    return cropping.shrink(cropping.cut_around(frame.bgr, sign.box, margin), LARGEST_PX)


class SignViews:
    def __init__(self, margin: float) -> None:
        self._margin = margin
        self._tracks: dict[int, tuple[int, deque[Image]]] = {}

    def keep(self, signs: list[Sign], frame: RawFrame) -> None:
        for sign in signs:
            if sign.track is not None:
                left, top, right, bottom = sign.box
                size_px = max(right - left, bottom - top)
                last_px, views = self._tracks.pop(sign.track, (0, deque(maxlen=KEPT_VIEWS)))
                if last_px < LARGEST_PX and size_px >= NEARER * last_px:
                    views.append(view_of(sign, frame, self._margin))
                    last_px = size_px
                self._tracks[sign.track] = last_px, views
        while len(self._tracks) > KEPT_TRACKS:
            del self._tracks[next(iter(self._tracks))]

    def of(self, track: int | None) -> list[Image]:
        """The nearest last."""
        return [] if track is None else list(self._tracks.get(track, (0, ()))[1])

    def jpeg(self, track: int | None) -> bytes | None:
        views = self.of(track)
        return encode_jpeg(views[-1]) if views else None
