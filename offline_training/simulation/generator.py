"""`ScenarioGenerator`: reproducible random scenarios, on generated roads or on maps."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from offline_training.simulation.random_faults import add_random_faults
from offline_training.simulation.random_roads import RouteSampler, generate_road_scenario
from offline_training.simulation.road import RoadBuilder
from offline_training.simulation.scenario import Scenario

DARK_FRACTION = 0.15  # As in the test drive of EU 2021/1958.
WORKS_PROBABILITY = 0.3
SECTIONS_PER_DRIVE, MAX_SECTION_M = 2.5, 1200


class ScenarioGenerator:
    def __init__(self, roads: RoadBuilder, length_m: float, map_paths: Sequence[Path] = ()) -> None:
        """Routes are drawn from `map_paths` in turn. Without any, roads are generated."""
        self._roads, self._length_m = roads, length_m
        self._samplers = [RouteSampler(roads, str(path.absolute())) for path in map_paths]

    def generate_scenario(self, seed: int, has_faults: bool = True) -> Scenario:
        """The result depends only on the arguments, and on those of the constructor."""
        rng = np.random.default_rng(seed)
        has_works = has_faults and rng.random() < WORKS_PROBABILITY
        if self._samplers:
            sampler = self._samplers[seed % len(self._samplers)]
            scenario = sampler.generate_scenario(rng, self._length_m)
        else:
            section_m = self._length_m / (1 if has_works else SECTIONS_PER_DRIVE)
            scenario = generate_road_scenario(rng, self._length_m, min(section_m, MAX_SECTION_M))
        scenario = replace(scenario, dark=bool(rng.random() < DARK_FRACTION))
        if has_faults:
            return add_random_faults(rng, scenario, self._roads.build_route(scenario), has_works)
        return scenario
