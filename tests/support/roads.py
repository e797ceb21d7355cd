"""Drives past made-up signs, through the real pipeline but for its networks."""

from collections.abc import Callable
from itertools import groupby
from types import SimpleNamespace
from typing import NamedTuple
from unittest.mock import patch

import numpy as np
from hypothesis import strategies as st

from tsr_perception import FrameResult, Pipeline, RawFrame
from tsr_perception.advise.modes import Advice
from tsr_perception.advise.suspects import SuspectMonitor
from tsr_perception.backends.base import CANDIDATES
from tsr_perception.bundle.labels import meaning
from tsr_perception.bundle.manifest import Guard, Preprocessing, Thresholds
from tsr_perception.limit.law import Limit

FRAME_RATES = st.sampled_from([3, 5, 10, 15, 30, 60])
SPEEDS = st.floats(5, 25)
WIDTH, HEIGHT, FOCAL_PX, FIRST_SEEN_M = 1360, 800, 1200, 45
BOX_NOISE = 0.02  # Of a box's size, on each side.
FRAME = RawFrame.from_bgr(np.zeros((HEIGHT, WIDTH, 3), np.uint8))
AREAS = ("zone_20", "zone_30", "motorway", "expressway", "living_street", "cycle_street")
NAMES = [
    *("30", "50", "70", "80", "100", "end_speed_limit_70", "end_all_restrictions"),
    *(f"{end}{area}" for area in AREAS for end in ("", "end_")),
    *("town_entry", "town_exit", "stop", "parking"),
    *(f"plate_{kind}" for kind in ("vehicles", "times", "wet", "distance", "other")),
    *("10", "20", "40", "60", "120", "give_way", "priority_road"),
    "other_sign",
]
LABELS = [meaning(f"speed_limit_{name}" if name.isdigit() else name) for name in NAMES]
MANIFEST = SimpleNamespace(
    labels=LABELS,
    preprocessing=Preprocessing(crop_px=48, crop_margin=0),
    thresholds=Thresholds(presence=0.3, trusted=0.8, stranger=0.5),
    guard=Guard(window_px=36, ranks=(6, 10), tamper=0.5, agreement=0.99, support=0.9),
)
# By a sign's looks: the classifier's chance for it, the hardened one's, and the tamper score.
LOOKS = {
    "clear": (0.99, 0.99, 0.01),
    "unsure": (0.9, 0.7, 0.01),
    "stickered": (0.99, 0.99, 0.7),
    "forged": (0.99, 0.99, 0.99),
    "blend": (0.4, 0.4, 0.01),  # With what hides it.
    "scenery": (0.01, 0.01, 0.01),
}


class Post(NamedTuple):
    """The functions take the time and the metres ahead. `looks` may also be "or NAME"."""

    name: str
    along_m: float = 0.0
    beside_m: float = 4.0
    up_m: float = 1.0
    looks: str | Callable = "clear"
    hidden: Callable = lambda time, ahead: False
    m_s: float = 0.0  # The speed of the lorry that it is on.

    def plate(self, kind, place=0, **how):
        up_m = self.up_m - 0.5 - 0.36 * place
        return Post(f"plate_{kind}", self.along_m, self.beside_m, up_m, **how)


class Moment(NamedTuple):
    time: float
    limit: Limit
    advice: Advice
    tracks: list
    events: list
    inspected: int
    result: FrameResult


def _logits(name, probability):
    probabilities = np.full(len(NAMES) + 1, 1e-6)
    probabilities[[NAMES.index(name), -1]] = probability, 1 - probability
    return np.log(probabilities)


class Networks:
    """A back end that is told what is in view."""

    takes_windows, located = False, 0.9

    def __init__(self):
        self.boxes, self.signs, self.inspected = np.empty((0, 4)), [], 0

    def locate(self, frame, region, camera):
        found = np.zeros((CANDIDATES, 5))
        found[: len(self.boxes)] = np.pad(
            self.boxes, ((0, 0), (0, 1)), constant_values=self.located
        )
        return found

    def _outputs(self, boxes):
        for box in boxes:
            name, looks = self.signs[np.abs(self.boxes - box).sum(1).argmin()]
            plain, hardened, tamper = LOOKS.get(looks, LOOKS["clear"])
            other = name if looks in LOOKS else looks.removeprefix("or ")
            yield (
                _logits(other, plain),
                [_logits(name, hardened)] * 3,
                np.log(tamper / (1 - tamper)),
            )

    def read_boxes(self, boxes):
        return np.array([plain for plain, _, _ in self._outputs(boxes)])

    def inspect_boxes(self, boxes):
        self.inspected += len(boxes)
        return list(map(np.array, zip(*self._outputs(boxes), strict=True)))[1:]

    def show(self, posts, time, travelled_m, rng):
        boxes, self.signs, self.inspected = [], [], 0
        for post in posts:
            ahead = post.along_m + post.m_s * time - travelled_m
            if 1 < ahead < FIRST_SEEN_M and not post.hidden(time, ahead):
                half = np.array([0.3, 0.165 if post.name.startswith(("plate", "other")) else 0.3])
                centre = np.array([post.beside_m, -post.up_m])
                box = np.hstack([centre - half, centre + half]) + rng.normal(0, 0.6 * BOX_NOISE, 4)
                boxes.append(box * FOCAL_PX / ahead + [WIDTH / 2, HEIGHT / 2] * 2)
                looks = post.looks(time, ahead) if callable(post.looks) else post.looks
                self.signs.append((post.name, looks))
        self.boxes = np.reshape(boxes, (-1, 4))


def made_up_pipeline(**settings):
    bundle = SimpleNamespace(manifest=MANIFEST, labels=[label.name for label in LABELS])
    with (
        patch("tsr_perception.pipeline.load_bundle", return_value=bundle),
        patch("tsr_perception.pipeline.open_backend", return_value=(Networks(), "")),
    ):
        return Pipeline(**{"dead_picture_s": 0, **settings})  # `FRAME` is black.


def halting(at_m, speed, braking):
    """The metres travelled by a vehicle that brakes, in m/s^2, so as to stand at `at_m`."""
    stands_at = at_m / speed + speed / braking / 2

    def travelled(time):
        left_s = max(stands_at - time, 0)
        return at_m - braking * left_s**2 / 2 if left_s < speed / braking else speed * time

    return travelled


def drive(
    posts, pace=14.0, fps=30, seconds=10, *, stamp=None, seed=0, edge=None, sensors=None, **settings
):
    """`pace`: a speed, or the metres travelled by the time. `stamp`: by the frame and the time.

    `sensors`: by the time, the metres and the speed, what the vehicle measures.
    """
    travelled = pace if callable(pace) else lambda time: pace * time
    pipeline, rng, moments = made_up_pipeline(**settings), np.random.default_rng(seed), []
    pipeline.edge, told, get_causes = edge, [], SuspectMonitor.causes

    def listen(monitor, events):
        told[:] = events
        return get_causes(monitor, events)

    with pipeline, patch.object(SuspectMonitor, "causes", listen):
        for frame in range(round(seconds * fps)):
            time = frame / fps
            speed = 100 * (travelled(time + 0.01) - travelled(time))
            for measurement in sensors(time, travelled(time), speed) if sensors else ():
                pipeline.observe(measurement)
            pipeline.backend.show(posts, time, travelled(time), rng)
            x = pipeline.process(FRAME, stamp(frame, time) if stamp else time)
            limit = Limit(x.speed_limit_kph, x.limit_reason, x.limit_source, x.limit_condition)
            assert limit.state == x.limit_state
            advice = Advice(x.mode_cause, x.mode_reason)
            moments.append(
                Moment(time, limit, advice, x.signs, [*told], pipeline.backend.inspected, x)
            )
    return moments


def changes(values):
    return [value for value, _ in groupby(values)]
