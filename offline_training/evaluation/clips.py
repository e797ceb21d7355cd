"""Scores a bundle on real drives. The truth has no boxes, so signs match by label and time."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median
from typing import Any

from msgspec.structs import replace

from offline_training.data.readers.clips import Clip, TrueSign
from offline_training.evaluation.limits import GRACE_S, OUTCOMES, LimitScore, reported_limit
from tsr_perception.common.progress import progress_bar
from tsr_perception.inputs.footage import open_footage
from tsr_perception.pipeline import Pipeline

NEAR_SHARE = 0.025  # Of the frame's width. The truth may lack smaller signs.
SLACK_S = 0.5  # A sign may be read this long before or after the frames that the truth gives.


@dataclass
class Sighting:
    """The frames in which one track had one label."""

    label: str
    frames: list[int] = field(default_factory=list)
    trusted: list[int] = field(default_factory=list)
    is_trusted_near: bool = False

    def shows(self, sign: TrueSign, slack: float) -> bool:
        first, last = sign.first_frame - slack, sign.last_frame + slack
        return self.label == sign.name and any(first <= frame <= last for frame in self.frames)


def _sign_scores(
    signs: Sequence[TrueSign], sightings: Sequence[Sighting], fps: float
) -> Iterator[dict[str, Any]]:
    """Each sighting counts for one sign at most, so two of a kind must both be seen."""
    left = sorted(sightings, key=lambda item: -len(item.trusted))
    for sign in sorted(signs, key=lambda sign: sign.first_frame - sign.last_frame):
        seen = next((item for item in left if item.shows(sign, SLACK_S * fps)), None)
        left = [item for item in left if item is not seen]
        waited = max(seen.trusted[0] - sign.first_frame, 0) if seen and seen.trusted else None
        yield {
            "label": sign.name,
            "found": seen is not None,
            "trusted_after_s": None if waited is None else round(waited / fps, 2),
            **({"note": sign.note} if sign.note else {}),
        }


def score_clip(root: Path, clip: Clip, settings: dict[str, Any]) -> dict[str, Any]:
    footage, limit, alarms = open_footage(root / clip.clip), LimitScore(), Counter[str]()
    tracks: dict[tuple[int | None, str], Sighting] = {}
    strangers, frames, by_rule_s = set[int | None](), 0, 0.0
    with Pipeline(
        **{**settings, **({"country": clip.country} if clip.country else {})}
    ) as pipeline:
        for frames, frame in enumerate(footage, 1):  # noqa: B007
            result = pipeline.process(frame.image, frame.stamp)
            truth = clip.limit_at(frame.number)
            was_untold = clip.limit_at(frame.number - round(GRACE_S * footage.fps)) is None
            # The truth may list only signed limits. The sign behind this one is scored below.
            if was_untold and result.limit_source == "rule" and reported_limit(result) != truth:
                by_rule_s += 1 / footage.fps
                result = replace(result, speed_limit_kph=None, limit_state="unknown")
            limit.add((frame.number + 1) / footage.fps, truth, result)
            alarms[result.mode_cause] += result.mode != "nominal"
            for sign in result.signs:
                if sign.verdict == "unknown":
                    strangers.add(sign.track)
                    continue
                seen = tracks.setdefault((sign.track, sign.label), Sighting(sign.label))
                seen.frames.append(frame.number)
                if sign.verdict == "trusted":
                    seen.trusted.append(frame.number)
                    width = sign.box[2] - sign.box[0]
                    seen.is_trusted_near |= width >= NEAR_SHARE * frame.image.width
    known = [sign for sign in clip.signs if sign.name in pipeline.labels]
    unlisted = [
        seen
        for seen in tracks.values()
        if seen.trusted and not any(seen.shows(sign, SLACK_S * footage.fps) for sign in known)
    ]
    return {
        "frames": frames,
        "signs": list(_sign_scores(known, list(tracks.values()), footage.fps)),
        "silent_errors": [(x.label, x.trusted[0]) for x in unlisted if x.is_trusted_near],
        "unlisted_far_signs": [(x.label, x.trusted[0]) for x in unlisted if not x.is_trusted_near],
        "unknown_tracks": len(strangers - {track for track, _ in tracks}),
        "limit_s": {name: round(seconds, 2) for name, seconds in limit.seconds.items()},
        "unlisted_rule_s": round(by_rule_s, 2),
        "false_alarms": dict(+alarms),
    }


def score_clips(root: Path, clips: Sequence[Clip], **settings: Any) -> dict[str, Any]:
    progress = progress_bar(clips, "scoring drives", unit="clip", delay=2)
    each = {clip.clip: score_clip(root, clip, settings) for clip in progress}
    scores = each.values()
    signs = [sign for score in scores for sign in score["signs"]]
    waits = [sign["trusted_after_s"] for sign in signs if sign["trusted_after_s"] is not None]
    return {
        "frames": sum(score["frames"] for score in scores),
        "signs": len(signs),
        "found": sum(sign["found"] for sign in signs),
        "trusted": len(waits),
        "median_time_to_trust_s": round(median(waits), 2) if waits else None,
        "silent_errors": sum(len(score["silent_errors"]) for score in scores),
        "unknown_tracks": sum(score["unknown_tracks"] for score in scores),
        "limit_s": {x: round(sum(score["limit_s"][x] for score in scores), 2) for x in OUTCOMES},
        "false_alarm_frames": sum(sum(score["false_alarms"].values()) for score in scores),
        "clips": each,
    }
