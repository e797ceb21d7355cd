"""Summarises a track that has gone out of sight as a `Lost` event."""

from tsr_perception.bundle.labels import Label, Plate
from tsr_perception.track.events import Lost
from tsr_perception.track.motion import Passing
from tsr_perception.track.track import Track

# For how long a near and a far find must be read as a limit, to be more than noise.
NEAR_GLIMPSE_S, FAR_GLIMPSE_S = 0.06, 0.12
TELLING_SHARE = 0.4  # Views smaller than this share of the largest are overruled by it.
PLATE_S = 0.09  # What hangs under a sign for less time is noise.
# Scenery lies under a sign for a moment. A plate that is never recognised must be there in this
# many frames, and for this fraction of the sign's near views.
MIN_UNREAD_FRAME_COUNT, MIN_UNREAD_FRACTION = 2, 0.4
OWN_PLATE_SHARE = 0.3  # A plate that hung there for less of its time may be another sign's.


def _limit_predictions(track: Track, is_clear: bool) -> frozenset[Label]:
    """Those since it was last trusted."""
    found: set[Label] = set()
    seconds = 0.0
    for _, seen in reversed(track.history):
        if seen.verdict == "trusted":
            if seen.labels[0].bears_on_the_limit:
                return frozenset({*found, seen.labels[0]})
            break
        if seen.verdict != "unknown" and seen.nearness >= TELLING_SHARE * track.motion.nearest:
            labels = [label for label in seen.labels if label.bears_on_the_limit]
            found.update(labels)
            seconds += seen.span_s * bool(labels)
    is_near = track.motion.nearest >= 1
    is_real = seconds >= (NEAR_GLIMPSE_S if is_near else FAR_GLIMPSE_S) or (is_near and is_clear)
    return frozenset(found if is_real else ())


def _read_plate(plate: Track, hung_s: float) -> Plate | None:
    last = plate.history[-1][1]
    # Its last views are often blurred or cut, which says nothing against a reading that has held.
    label = plate.trusted_label() or (
        last.trusted_as if last.trusted_as == last.labels[0] else None
    )
    is_own = hung_s >= OWN_PLATE_SHARE * sum(seen.span_s for _, seen in plate.history)
    return label.plate if label and is_own else None


def _collect_plates(track: Track) -> set[Plate | None]:
    """None stands for a plate that was not read."""
    plates: set[Plate | None] = set()
    unread_s = 0.0
    for plate, hung_s in track.plates.items():
        if any(x.labels[0].plate and x.verdict != "unknown" for _, x in plate.history):
            plates.update([_read_plate(plate, hung_s)] if hung_s >= PLATE_S else ())
        else:
            unread_s += hung_s
    near_s = sum(seen.span_s for _, seen in track.history if seen.nearness >= 1)
    frames_s = (MIN_UNREAD_FRAME_COUNT - 0.5) * track.history[-1][1].span_s
    if unread_s >= max(PLATE_S, frames_s, MIN_UNREAD_FRACTION * near_s):
        plates.add(None)
    return plates


def summarise(track: Track, centre: tuple[float, float], passing: Passing, is_clear: bool) -> Lost:
    """`is_clear`: its readings pass the guard, however few they are."""
    trusted = track.trusted_label()
    known = (seen for _, seen in reversed(track.history) if seen.verdict != "unknown")
    may_be = _limit_predictions(track, is_clear)
    if trusted:
        may_be = frozenset([trusted] * trusted.bears_on_the_limit)
    plates = _collect_plates(track)
    return Lost(
        track.identity,
        label=trusted or next(known, track.history[-1][1]).labels[0],
        is_trusted=trusted is not None,
        is_contradicted=not trusted and any(x.is_contradicted for x in track.deciding_views()),
        may_be=may_be,
        plates=frozenset(plate or "other" for plate in plates),
        centre=centre,
        nearness=track.motion.nearness,
        first_seen_m=track.motion.first_seen_m,
        last_seen_m=track.motion.last_seen_m,
        passage=passing.passage,
        passes_at_m=passing.at_m,
        is_odometer_stuck=track.motion.is_odometer_stuck,
        has_unread_plate=None in plates,
    )
