"""Degrades the driving mode when a near, safety-critical sign stays suspect."""

from collections.abc import Iterator, Sequence

from tsr_perception.advise.modes import Advice
from tsr_perception.track.events import Dropped, Event, Passed, Seen

TAMPERED_S = 0.15  # Until `degraded`, for a near sign that looks tampered with: more than a glint.
# A sign that is only hard to read mostly clears up as it comes nearer, so it gets more time.
UNCLEAR_NEARNESS, UNCLEAR_S = 1.5, 0.25
# The tamper score, and its time, until `minimal_risk`. Pulling over has risks of its own.
STRONG_TAMPER, STRONG_TAMPER_S = 0.9, 0.49


def _doubt_rate(seen: Seen, others: Sequence[Seen]) -> float:
    """The share of the way to `degraded` that a second of this view makes."""
    if seen.is_tampered:
        return 1 / TAMPERED_S
    if not any(label.demands_caution for label in seen.labels):
        return 0.0
    label = seen.labels[0]
    is_settled = seen.trusted_as == label and len(set(seen.labels)) == 1
    has_twin = any(x.verdict == "trusted" and x.labels[0] == label for x in others)
    return 0.0 if is_settled or has_twin or seen.nearness < UNCLEAR_NEARNESS else 1 / UNCLEAR_S


class SuspectMonitor:
    """Doubt builds up while a sign is suspect, and runs down while it is not. A frame that misses
    the sign does neither."""

    def __init__(self) -> None:
        self._doubts: dict[int, tuple[float, float]] = {}  # By track, the ways to the two modes.

    def causes(self, events: Sequence[Event]) -> Iterator[Advice]:
        in_view = [event for event in events if isinstance(event, Seen)]
        for event in events:
            if isinstance(event, Passed | Dropped):
                self._doubts.pop(event.track, None)
        for seen in in_view:
            is_suspect = seen.verdict == "suspect" and seen.nearness >= 1
            is_suspect = is_suspect and not (seen.is_expected or seen.is_faint)
            is_suspect = is_suspect and any(label.safety_critical for label in seen.labels)
            if not is_suspect and seen.track not in self._doubts:
                continue
            rate = _doubt_rate(seen, in_view) if is_suspect else 0.0
            is_strong = is_suspect and seen.tamper >= STRONG_TAMPER
            doubt, alarm = self._doubts.get(seen.track, (0.0, 0.0))
            doubt += seen.span_s * (rate or -1 / UNCLEAR_S)
            alarm += seen.span_s * (1 if is_strong else -1) / STRONG_TAMPER_S
            self._doubts[seen.track] = min(max(doubt, 0), 1), min(max(alarm, 0), 1)
            sign = f"sign (track {seen.track})"
            if alarm >= 1:
                yield Advice("tampered_sign", f"a near, safety-critical {sign} was tampered with")
            elif doubt >= 1:
                yield Advice("suspect_sign", f"a near {sign} stays suspect")
