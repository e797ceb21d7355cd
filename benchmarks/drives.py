"""The speed limit and the mode on a simulated drive, with the networks run on every frame."""

import argparse
import json
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

import numpy as np

from offline_training.simulation.scenario import (
    MotionStep,
    PlateType,
    RoadType,
    Scenario,
    Section,
    Sensors,
    Sign,
)
from offline_training.simulation.scoring import DistanceScore
from offline_training.simulation.sign_images import RealSignImages
from offline_training.simulation.simulator import Simulator

Entry = tuple[str, PlateType | None, RoadType]  # A sign, its plate, and the road beyond it.

LIMIT_LABELS = [f"speed_limit_{kph}" for kph in (20, 30, 50, 60, 70, 80, 100, 120)]
OTHER_LABELS = ("no_overtaking", "priority_road", "give_way", "stop", "road_works", "keep_right")
ROUTE: tuple[Entry, ...] = (
    ("town_entry", None, "town"),
    ("zone_30", None, "town"),
    ("end_zone_30", None, "town"),
    ("living_street", None, "town"),
    ("end_living_street", None, "town"),
    ("speed_limit_30", "times", "town"),
    ("speed_limit_50", None, "town"),
    ("cycle_street", None, "town"),
    ("end_cycle_street", None, "town"),
    ("town_exit", None, "rural"),
    ("speed_limit_60", "vehicles", "rural"),
    ("speed_limit_70", None, "rural"),
    ("end_all_restrictions", None, "rural"),
    ("speed_limit_80", "distance", "rural"),
    ("speed_limit_80", "other", "rural"),
    ("motorway", None, "motorway"),
    ("speed_limit_120", None, "motorway"),
    ("end_all_restrictions", None, "motorway"),
    ("speed_limit_100", None, "motorway"),
)
SIGN_SPACING_M, SPEEDS_KPH, OFFSETS_M, AREA_SIGN_WIDTH_M = 150, (36, 90), (-5, -3), 0.9


def create_scenario(entries: Sequence[Entry], seed: int, is_dark: bool, fps: int) -> Scenario:
    """Return a straight drive past `entries`, with no map, position or speed."""
    rng, signs, motion = np.random.default_rng(seed), [], []
    for index, (label, plate, _) in enumerate(entries, 1):
        is_area = any(word in label for word in ("town", "zone", "street", "motorway"))
        at_m, offset_m = index * SIGN_SPACING_M, rng.uniform(*OFFSETS_M)
        width_m = AREA_SIGN_WIDTH_M if is_area else 0.6
        signs.append(Sign(at_m=at_m, label=label, plate=plate, offset_m=offset_m, width_m=width_m))
        motion.append(
            MotionStep(to_m=at_m + SIGN_SPACING_M / 3, speed_kph=rng.uniform(*SPEEDS_KPH))
        )
    road = [Section(length_m=SIGN_SPACING_M, type=entry[2]) for entry in (entries[0], *entries)]
    sensors = Sensors(fps=fps, fixes=False, speed=False)
    return Scenario(seed=seed, road=road, signs=signs, motion=motion, sensors=sensors, dark=is_dark)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("gtsrb", type=Path)
    parser.add_argument("gtsdb", type=Path)
    parser.add_argument("--route", type=Path, metavar="GTSIGN", help="with towns, zones and plates")
    parser.add_argument("--laps", type=int, default=3, help="of the list of signs")
    parser.add_argument("--dark", action="store_true")
    parser.add_argument("--attack", choices=["noise4", "noise8", "stickers"])
    parser.add_argument("--steps", type=int, default=50)
    parser.add_argument("--edge", action="store_true", help="with an edge that is never late")
    parser.add_argument("--fps", type=int, default=30)
    parser.add_argument("--signs", type=int, default=32, help="the maximum per label")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--threads", type=int, default=1)
    arguments = parser.parse_args()
    images = RealSignImages(arguments.gtsrb, arguments.gtsdb, arguments.route, arguments.signs)
    if arguments.attack:
        from attacked_signs import attack_signs  # Only this and the edge need torch.

        attack = arguments.attack, arguments.steps, arguments.seed, arguments.dark
        attack_signs(images, LIMIT_LABELS, *attack)
    score, violation_count = DistanceScore(), 0
    with closing(Simulator("networks", images, threads=arguments.threads)) as simulator:
        if arguments.edge:
            from offline_training.attacks.with_edge import DirectEdge
            from tsr_perception.edge.server.inference import EdgeModel

            pipeline = simulator.pipeline
            simulator.edge = DirectEdge(EdgeModel(pipeline.bundle, pipeline.settings))
        for seed in range(arguments.seed, arguments.seed + arguments.laps):
            rng = np.random.default_rng(seed)
            pairs = [(x, rng.choice(OTHER_LABELS)) for x in rng.permutation(LIMIT_LABELS)]
            plain: list[Entry] = [(str(label), None, "rural") for pair in pairs for label in pair]
            entries = ROUTE if arguments.route else plain
            drive = simulator.run_scenario(
                create_scenario(entries, seed, arguments.dark, arguments.fps)
            )
            score.add_drive(drive.world, drive.outputs)
            violation_count += len(drive.rises.violations)
    print(json.dumps({**score.summarise()["all"], "rises_without_evidence": violation_count}))


if __name__ == "__main__":
    main()
