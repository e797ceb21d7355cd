"""Data association: matches a frame's detections to tracks."""

from collections.abc import Sequence

import numpy as np

from tsr_perception.common.arrays import Array
from tsr_perception.stages.classification import Prediction
from tsr_perception.track.motion import Point
from tsr_perception.track.track import Track

# Costs are distances, in the sign's own sizes.
REACH = 2.5  # At this cost, a find is another sign.
DOUBLING_COST = 1.5  # For being twice or half the expected size.
DISAGREEMENT_COST = 2.0  # A sign that reads differently joins a track only where it overlaps,
HIDDEN_COST = 0.6  # and never one that was hidden.
HALTING_COST = 0.3  # At most, for being short of where it was expected.
GUESSING_COST = 0.4  # For fitting only a straight drive, and not the track's own velocity.
# A find this near a trusted sign's centre, and within twice its size, is that sign, however it
# reads. Otherwise tampering that also resizes the box would get a new track, free of the old label.
SAME_PLACE = 0.25
SIZE_WEIGHT = np.array([1, 1, 3])  # Of x, y and size. A bump moves a sign, but does not scale it.


def costs(
    tracks: Sequence[Track], points: Sequence[Point], predictions: Sequence[Prediction], now: float
) -> Array:
    """tracks x finds. A sign may be anywhere on its way, since the vehicle may have slowed."""
    ways = np.array(
        [(x.motion.last, x.motion.expected(now), x.motion.furthest(now)) for x in tracks]
    )
    ways, found = ways * SIZE_WEIGHT, np.array(points) * SIZE_WEIGHT
    start = ways[:, :1, None]  # tracks x ways x finds x 3
    way = ways[:, 1:, None] - start
    length = (way * way).sum(3) + 1e-12
    share = np.minimum(np.maximum(((found - start) * way).sum(3) / length, 0), 1)
    nearest = start + share[..., None] * way
    size = np.maximum(nearest[..., 2], found[:, 2]) / SIZE_WEIGHT[2]
    offset = np.hypot(nearest[..., 0] - found[:, 0], nearest[..., 1] - found[:, 1]) / size
    doublings = np.abs(np.log2(nearest[..., 2] / found[:, 2]))
    cost = offset + DOUBLING_COST * doublings
    short = HALTING_COST * np.minimum((1 - share) * np.sqrt(length) / size, 1)
    moved = np.minimum(cost[:, 0] + short[:, 0], cost[:, 1] + GUESSING_COST)
    pooled = np.sqrt([track.pooled.probabilities for track in tracks])
    agreement = pooled @ np.sqrt([prediction.probabilities for prediction in predictions]).T
    hidden = np.array([[HIDDEN_COST * track.is_hidden] for track in tracks])
    total = moved + DISAGREEMENT_COST * (1 - agreement) + hidden
    is_held = np.array([[x.trusted_as is not None and not x.is_hidden] for x in tracks])
    is_same = is_held & (offset[:, 0] < SAME_PLACE) & (doublings[:, 0] < 1)
    # Only just within reach, so that any better match comes first.
    return np.asarray(np.where(is_same, np.minimum(total, 0.99 * REACH), total))


def associate(
    tracks: Sequence[Track], points: Sequence[Point], predictions: Sequence[Prediction], now: float
) -> dict[int, Track]:
    """The tracks that go on, by find."""
    matches: dict[int, Track] = {}
    if tracks and points:
        table = costs(tracks, points, predictions, now)
        while table.flat[best := int(table.argmin())] < REACH:
            row, column = divmod(best, len(points))
            matches[column] = tracks[row]
            table[row, :] = table[:, column] = np.inf
    return matches
