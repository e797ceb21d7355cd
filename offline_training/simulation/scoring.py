"""Scores the limit and the cap by the distance driven, as EU 2021/1958 does."""

import math
from collections import defaultdict
from collections.abc import Sequence
from typing import Any, get_args

import numpy as np

from offline_training.simulation.scenario import FIX_FAULTS, RoadType
from offline_training.simulation.trace import Output
from offline_training.simulation.true_limit import affects_limit
from offline_training.simulation.world import World
from tsr_perception.common.arrays import Array

# The regulation allows 2 s after a sign, or 10 m below 20 km/h.
GRACE_S, GRACE_M, SLOW_M_S = 2.0, 10.0, 20 / 3.6
ROAD_TYPES: tuple[RoadType, ...] = get_args(RoadType)
SOUND_MAP = "sound_map"  # The subset off wrong ways and away from faults of the fixes.


def _compute_former_limits(world: World) -> Array:
    """Return for each frame the previous true limit while its grace lasts, else the current."""
    frames = np.arange(len(world.true_kph))
    has_changed = np.concatenate([[False], world.true_kph[1:] != world.true_kph[:-1]])
    changes = np.maximum.accumulate(np.where(has_changed, frames, 0))
    is_in_grace = np.where(
        np.abs(world.trajectory.speeds_m_s) < SLOW_M_S,
        world.odometer_m - world.odometer_m[changes] <= GRACE_M,
        world.times_s - world.times_s[changes] <= GRACE_S,
    )
    return np.where(is_in_grace, world.true_kph[np.maximum(changes - 1, 0)], world.true_kph)


def _compute_weights(world: World) -> Array:
    """Return each frame's distance. The score starts when the first limit sign's grace ends."""
    positions_m = [sign.at_m for sign in world.scenario.signs if affects_limit(sign.label)]
    has_passed = world.progress_m >= min(positions_m, default=0)
    start_s = world.times_s[has_passed.argmax()] + GRACE_S if has_passed.any() else math.inf
    return np.asarray(np.diff(world.odometer_m, prepend=0) * (world.times_s >= start_s))


class DistanceScore:
    """Accumulates metres by subset and measure, over any number of drives."""

    def __init__(self) -> None:
        self._metres: dict[tuple[str, str], float] = defaultdict(float)

    def add_drive(self, world: World, outputs: Sequence[Output]) -> None:
        true_kph, former_kph = world.true_kph, _compute_former_limits(world)
        limits_kph = np.array([output.limit_kph or math.nan for output in outputs])
        caps_kph = np.array([output.cap_kph for output in outputs])
        indices = world.route.find_indices(world.positions_m)
        road_types, road_kph, map_kph = (
            np.array([getattr(stretch, name) for stretch in world.route.stretches])[indices]
            for name in ("road_type", "kph", "map_kph")
        )
        is_anywhere = np.ones(len(outputs), bool)
        measures = {
            "total": is_anywhere,
            "limit_right": (limits_kph == true_kph) | (limits_kph == former_kph),
            "limit_right_without_grace": limits_kph == true_kph,
            "limit_unknown": np.isnan(limits_kph),
            "cap_above": caps_kph > np.maximum(true_kph, former_kph),
            "cap_above_without_grace": caps_kph > true_kph,
            "cap_below": caps_kph < np.minimum(true_kph, former_kph),
            "nominal": np.array([output.mode == "nominal" for output in outputs]),
        }
        has_fix_fault = world.get_mask(*FIX_FAULTS)
        subsets: dict[str, Array] = {
            "all": is_anywhere,
            **{road_type: road_types == road_type for road_type in ROAD_TYPES},
            "dark": is_anywhere & world.scenario.dark,
            SOUND_MAP: (map_kph == road_kph) & ~has_fix_fault,
        }
        weights_m = _compute_weights(world)
        for subset, is_in_subset in subsets.items():
            subset_weights_m = weights_m * is_in_subset
            for measure, is_met in measures.items():
                self._metres[subset, measure] += float(subset_weights_m @ is_met)

    def summarise(self) -> dict[str, dict[str, Any]]:
        """Return for each non-empty subset its kilometres, and each measure's fraction of them."""
        summary: dict[str, dict[str, Any]] = {}
        for (subset, measure), metres in self._metres.items():
            if total_m := self._metres[subset, "total"]:
                row = summary.setdefault(subset, {"km": round(total_m / 1000, 1)})
                if measure != "total":
                    row[measure] = round(metres / total_m, 4)
        return summary
