"""A track's verdict: the guard's on its pooled predictions, plus temporal checks."""

from tsr_perception.guard.verdicts import TRUSTED, Judge, Judgement
from tsr_perception.track.track import CLEAR_PX, Track

PATIENCE_S = 0.29  # A far sign is hard to read; doubt counts against it only after this long.
LEGIBLE_PX = 24  # A smaller sign is not trusted yet: it is about to give a better view.
CLEARER_GROWTH = 1.3  # A view this many times larger overrules one below `CLEAR_PX`.
PROMOTES_FOR_S = 1.0  # This long after its reply, the sign may no longer be what the edge saw.
TAMPER_RISE = 0.25  # Nor is it, once its tamper score has risen by this much.

TOO_SMALL = Judgement("pending", "too small to be sure, so far")
CONTRADICTED = Judgement("suspect", "shows a higher limit than the map")


def _is_locked(track: Track) -> bool:
    """A sign on a post does not change, so the label that a clear view gave it stays."""
    return track.trusted_px >= CLEAR_PX or track.size_px < CLEARER_GROWTH * track.trusted_px


def _answer_holds(judge: Judge, track: Track, now: float) -> bool:
    """The edge settles only the doubts that it was asked about."""
    answer = track.answer
    if answer is None or now - answer.time > PROMOTES_FOR_S:
        return False
    then = answer.latest, answer.pooled
    if max(track.latest.tamper, track.pooled.tamper) > max(x.tamper for x in then) + TAMPER_RISE:
        return False
    asked = {reason for prediction in then for reason in judge.failed_checks(prediction)}
    return asked.issuperset(judge.failed_checks(track.pooled))


def judge_track(judge: Judge, track: Track, now: float, confirm_frames: int) -> Judgement:
    label = track.pooled.class_id
    pooled = judge.merged(track.pooled, track.opinion, _answer_holds(judge, track, now))
    if track.trusted_as not in (None, label) and _is_locked(track):
        return Judgement("suspect", "was trusted as another sign")
    if pooled.verdict == "unknown":
        return pooled
    if track.latest.class_id != label and track.latest.confidence > 0.5:
        return Judgement("suspect", "reads differently from earlier frames")
    is_young = now - track.known_since < PATIENCE_S and track.trusted_as is None
    seen = track.confirmations[label]
    if seen < confirm_frames and (
        pooled == TRUSTED or is_young or track.sightings < confirm_frames
    ):
        return Judgement("pending", f"seen in {seen} of {confirm_frames} frames")
    if pooled.verdict == "suspect" and is_young:
        return Judgement("pending", f"{pooled.reason}, so far")
    was_spared = track.judgement == TOO_SMALL and track.inspected_at < now
    is_small = track.size_px < LEGIBLE_PX or was_spared
    return TOO_SMALL if pooled == TRUSTED and is_small and track.trusted_as != label else pooled
