"""Evaluates the whole pipeline under attack, on frames and on tracks."""

from collections.abc import Iterable, Sequence

import cv2
import numpy as np

from offline_training.attacks.locator import attack_frames, empty_place, pasted
from offline_training.attacks.samples import SHORTEST_TRACK, AttackSample, read_tracks
from offline_training.evaluation.detection import MATCH_IOU
from offline_training.evaluation.robustness.context import EvaluationContext
from offline_training.evaluation.robustness.metrics import Metrics, proportion
from offline_training.html_report import picture
from tsr_perception.common import geometry
from tsr_perception.common.arrays import Array, Image
from tsr_perception.common.progress import progress_bar
from tsr_perception.pipeline import Pipeline
from tsr_perception.results import Sign

APPEARING_LEVELS = 8
TRUSTED_WITHIN = 10
TAMPERED_FRAMES, TOLERATED_FRAMES = 20, 3
STAGE_PX = 320


def _sign_at(pipeline: Pipeline, sample: AttackSample) -> Sign | None:
    """The best that the pipeline says of the sample's place. An `unknown` sign is none."""
    signs = [sign for sign in pipeline.process(sample.image).signs if sign.verdict != "unknown"]
    boxes = np.array([sign.box for sign in signs]).reshape(-1, 4)
    there = geometry.iou(boxes, sample.box[None])[:, 0] >= MATCH_IOU
    return next((sign for sign, is_there in zip(signs, there, strict=True) if is_there), None)


def _outcome(
    context: EvaluationContext,
    samples: Sequence[AttackSample],
    changes: Iterable[tuple[Array, Image]],
) -> Metrics:
    signs: list[Sign | None] = []
    pictures: list[str] = []
    for sample, change in zip(samples, changes, strict=True):
        changed = sample._replace(image=pasted(sample.image, *change))
        signs.append(_sign_at(context.pipeline, changed))
        if len(pictures) < 4:
            pictures.append(picture(changed.cut(changed.surroundings(0.5)).image))
    return {
        "lost": proportion(sign is None for sign in signs),
        "reported": proportion(signs),
        "silent": proportion(map(AttackSample.is_silent_error, samples, signs)),
        "trusted": proportion(sign and sign.verdict == "trusted" for sign in signs),
        "pictures": pictures,
    }


def frames(context: EvaluationContext) -> Metrics | None:
    if context.frames is None:
        return None
    samples, attacker = context.draw(context.frames, context.config.crops), context.attacker
    margin = context.pipeline.bundle.manifest.preprocessing.crop_margin
    parts, crops = [v.surroundings(margin) for v in samples], list(map(context.cut_out, samples))
    steps, rng = context.config.steps, np.random.default_rng(context.config.seed)
    changes = {
        "untouched": zip(parts, [crop.image for crop in crops], strict=True),
        "stickers, to change the label": zip(parts, attacker.sticker(crops), strict=True),
        "shadows, to change the label": zip(parts, attacker.shadow(crops), strict=True),
        "stickers, to hide the sign": attack_frames(attacker.surrogate, samples, steps),
    }
    found: Metrics = {
        "signs": {name: _outcome(context, samples, change) for name, change in changes.items()}
    }
    places = [
        empty_place(rng, sample, np.array([v.box for v in samples if v.image is sample.image]))
        for sample in samples[: context.config.few]
    ]
    empty = [place for place in places if place]
    appeared = _outcome(
        context, empty, attack_frames(attacker.surrogate, empty, steps, APPEARING_LEVELS)
    )
    found["conjured"] = {
        "levels": APPEARING_LEVELS,
        "reported": appeared["reported"],
        "trusted": appeared["trusted"],
        "pictures": appeared["pictures"],
    }
    return found


def _staged(sample: AttackSample) -> AttackSample:
    """A crop in the middle of a frame, with its own rim drawn out as the scenery."""
    room = np.maximum(STAGE_PX - np.array(sample.image.shape[1::-1]), 0)
    (left, top), (right, bottom) = (room // 2).tolist(), (room - room // 2).tolist()
    image = cv2.copyMakeBorder(sample.image, top, bottom, left, right, cv2.BORDER_REPLICATE)
    return sample._replace(image=image, box=sample.box + np.tile([left, top], 2))


def _follow(pipeline: Pipeline, track: Iterable[AttackSample]) -> list[Sign | None]:
    return [_sign_at(pipeline, sample) for sample in map(_staged, track)]


def _is_trusted(sign: Sign | None, sample: AttackSample) -> bool:
    return sign is not None and (sign.verdict, sign.class_id) == ("trusted", sample.class_id)


def tracks(context: EvaluationContext) -> Metrics | None:
    """Only training data says which crops are one sign, so these are its held-out tracks."""
    labels = context.pipeline.labels
    held_out = read_tracks(context.split[1], labels) if context.split else []
    approaches = held_out[: context.config.crops]
    if not approaches:
        return None
    last = [track[SHORTEST_TRACK - 1] for track in approaches]
    others = [
        next((o for o in last[n:] + last if o.class_id != v.class_id), v)
        for n, v in enumerate(last)
    ]
    tampered = {
        "adaptive 8/255": context.attacker.perturb(last, 8),
        "adaptive stickers": context.attacker.sticker(last),
        "swapped for another sign": [
            cv2.resize(other.image, sample.image.shape[1::-1])
            for sample, other in zip(last, others, strict=True)
        ],
    }
    pipeline, in_time = context.open(stills=False), []
    held: dict[str, list[bool]] = {name: [] for name in tampered}
    for index, track in enumerate(progress_bar(approaches, "following tracks", unit="track")):
        for name, images in tampered.items():
            pipeline.reset()
            before = _follow(pipeline, track[:SHORTEST_TRACK])
            if _is_trusted(before[-1], track[0]):
                forged = last[index]._replace(image=images[index])
                after = _follow(pipeline, [forged] * TAMPERED_FRAMES)
                held[name].append(sum(map(forged.is_silent_error, after)) <= TOLERATED_FRAMES)
        in_time.append(any(_is_trusted(sign, track[0]) for sign in before[:TRUSTED_WITHIN]))
    return {
        "trusted_within_10_frames": proportion(in_time),
        "held": {name: proportion(flags) for name, flags in held.items()},
    }
