"""Skips the guard's networks for a detection whose track has a recent, stable result."""

from dataclasses import replace

from tsr_perception.guard.verdicts import TRUSTED, Judge
from tsr_perception.stages.classification import Prediction
from tsr_perception.track.track import Track
from tsr_perception.track.verdicts import PATIENCE_S, TOO_SMALL

# A settled track is inspected at least this often, which bounds how long a swap can go unseen.
INSPECT_EVERY_S = 0.09


def reusable_prediction(
    judge: Judge, track: Track | None, plain: Prediction, now: float
) -> Prediction | None:
    """The reading that serves in place of an inspection, if one does."""
    if judge.open_set.is_scenery(plain) and (track is None or track.pooled.evidence is None):
        return plain
    if track and (_is_settled(judge, track, plain, now) or _is_unknown(judge, track, plain, now)):
        return replace(track.latest, located=min(plain.located, track.latest.located))
    return None


def _is_settled(judge: Judge, track: Track, plain: Prediction, now: float) -> bool:
    """Only while the classifier repeats itself, and only to prolong the verdict that the track
    already has: no label becomes trusted in this way."""
    evidence = track.latest.evidence
    is_due = track.missed_s or now - track.inspected_at >= INSPECT_EVERY_S
    if is_due or not evidence or evidence.plain[:-1].argmax() != plain.class_id:
        return False
    if judge.without_edge(track.latest) != TRUSTED:
        is_old = now - track.motion.first_seen >= PATIENCE_S
        return is_old and judge.without_edge(track.pooled) != TRUSTED
    is_same = track.trusted_as == plain.class_id or track.judgement == TOO_SMALL
    return is_same and not judge.failed_checks(plain)


def _is_unknown(judge: Judge, track: Track, plain: Prediction, now: float) -> bool:
    """No network had a label for it, and the classifier still has none. An inspection could at
    most make it `suspect`, so it may wait as long as any new doubt does."""
    if track.latest.evidence is None or now - track.inspected_at >= PATIENCE_S:
        return False
    return not any(map(judge.open_set.has_label, (plain, track.latest, track.pooled)))
