"""The limit and the cap on simulated drives, and the rule for rising in short random scenarios."""

import argparse
import json
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import closing
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from msgspec.structs import replace

from offline_training.simulation import random_faults
from offline_training.simulation.generator import DARK_FRACTION, ScenarioGenerator
from offline_training.simulation.random_roads import LIMITS_KPH, Rng, choose_item, get_limit_label
from offline_training.simulation.road import RoadBuilder, Route
from offline_training.simulation.scenario import Fault, Scenario, Sign
from offline_training.simulation.scoring import ROAD_TYPES, DistanceScore
from offline_training.simulation.sign_images import RealSignImages
from offline_training.simulation.simulator import Drive, Simulator
from tsr_perception.common.progress import progress_bar
from tsr_perception.results import FrameResult
from tsr_perception.roadmap.build import build_map

DEFAULT_MEASURES = ("camera", "clean", "forged", "rises")
OTHER_MEASURES = ("flawed", "no-speed", "hidden", "raised", "lowered", "works", "again")
ATTACKS = ("noise8", "stickers")
MAP_ROUTE_M, GENERATED_ROUTE_M, SHORT_ROUTE_M = 5000, 8000, 300
MIN_TYPE_FRACTION, CANDIDATE_COUNT, SHORT_MAP_FRACTION = 0.26, 4, 0.3
UNSCORED_M = 150  # The score of a drive starts after its first sign.
WRONG_WAY_FRACTION, TUNNEL_M, VANDALISED_FRACTION = 0.05, 200, 0.3
REPORT_RANGE_M, WAY_TOLERANCE_M = 70, 5


def measure_lengths(route: Route) -> Counter[str]:
    """Return the scored metres by road type."""
    indices = route.find_indices(np.arange(UNSCORED_M, route.length_m))
    return Counter(route.stretches[index].road_type for index in indices.tolist())


def plan_drives(roads: RoadBuilder, arguments: argparse.Namespace) -> Iterator[Scenario]:
    """Yield routes on each map, then generated roads until the distance and the mix are met."""
    seeds, lengths_m, dark_m = count(arguments.seed), Counter[str](), 0
    on_maps = ScenarioGenerator(roads, MAP_ROUTE_M, arguments.maps)
    generated = ScenarioGenerator(roads, GENERATED_ROUTE_M)
    for index in count():
        rarest = min(ROAD_TYPES, key=lambda road_type: lengths_m[road_type])
        is_mixed = not arguments.km or lengths_m[rarest] >= MIN_TYPE_FRACTION * lengths_m.total()
        if index < arguments.routes * len(arguments.maps):
            candidates = [on_maps.generate_scenario(next(seeds), False)]
        elif lengths_m.total() < 1000 * arguments.km or not is_mixed:
            draws = range(CANDIDATE_COUNT)
            candidates = [generated.generate_scenario(next(seeds), False) for _ in draws]
        else:
            return
        scenario = max(candidates, key=lambda x: measure_lengths(roads.build_route(x))[rarest])
        added_m = measure_lengths(roads.build_route(scenario))
        lengths_m += added_m
        is_dark = dark_m < DARK_FRACTION * lengths_m.total()
        dark_m += is_dark * added_m.total()
        yield replace(scenario, dark=is_dark, sensors=replace(scenario.sensors, fps=arguments.fps))


def alter_sign(rng: Rng, sign: Sign, measure: str) -> Sign:
    """For `forged`, half of the signs are raised; the rest, and ends of limits, are hidden."""
    if measure in ("raised", "lowered") or (measure == "forged" and rng.random() < 0.5):
        sign = random_faults.forge_sign(rng, sign, -1 if measure == "lowered" else 1)
    is_hidden = measure == "hidden" or (measure == "forged" and not sign.shown_as)
    return replace(sign, appearance="hidden") if is_hidden else sign


def create_variant(scenario: Scenario, route: Route, measure: str) -> Scenario:
    """All measures but `camera` and `clean` have wrong ways in the map, and a tunnel halfway."""
    if measure in ("camera", "clean"):
        return replace(scenario, map=measure == "clean")
    rng = np.random.default_rng((scenario.seed, 2))
    scenario = random_faults.add_wrong_ways(rng, scenario, route, WRONG_WAY_FRACTION)
    scenario = replace(
        scenario,
        signs=[alter_sign(rng, sign, measure) for sign in scenario.signs],
        faults=[Fault(type="fix_loss", at_m=route.length_m / 2, length_m=TUNNEL_M)],
        sensors=replace(scenario.sensors, speed=measure != "no-speed"),
        dark=scenario.dark and measure not in ATTACKS,
    )
    return random_faults.add_road_works(rng, scenario, route) if measure == "works" else scenario


def prepare_second_drive(simulator: Simulator, scenario: Scenario, directory: Path) -> Scenario:
    """Add a first drive's signs to the map, and then remove or change some of them."""
    assert scenario.route
    rng, lines = np.random.default_rng((scenario.seed, 3)), list[str]()
    gaps = random_faults.list_sign_gaps(scenario, simulator.roads.build_route(scenario))
    extra = [Sign(at_m=sum(x) / 2, label=choose_item(rng, ("stop", "give_way"))) for x in gaps]
    first = replace(scenario, map=False, seed=scenario.seed + 1, signs=[*scenario.signs, *extra])
    simulator.run_scenario(first, lambda _, result: lines.append(result.to_json()))
    (results := directory / "first.jsonl").write_text("\n".join(lines) + "\n")
    combined = directory / f"{scenario.seed}.db"
    build_map([simulator.roads.load_map(scenario.route.file)[0].path, results], combined)

    def vandalise_sign(sign: Sign) -> Sign:
        if rng.random() < 0.5:
            return replace(sign, appearance="hidden")
        is_extra = sign in extra
        return (
            replace(sign, shown_as="priority_road") if is_extra else alter_sign(rng, sign, "raised")
        )

    signs = [vandalise_sign(x) if rng.random() < VANDALISED_FRACTION else x for x in first.signs]
    route = replace(scenario.route, file=str(combined), keep_signs=True)
    return replace(scenario, route=route, signs=signs)


def count_reports(drive: Drive, frames: Sequence[int]) -> Counter[str]:
    """Count the altered signs that the disagreements in `frames` do and do not report."""
    reports_m = drive.world.positions_m[list(frames)]
    signs = drive.world.scenario.signs
    altered_m = np.array([x.at_m for x in signs if x.shown_as or x.appearance == "hidden"])
    is_match = np.abs(reports_m[:, None] - altered_m - REPORT_RANGE_M / 2) <= REPORT_RANGE_M / 2 + 5
    return Counter(
        altered_signs=len(altered_m),
        reported_signs=int(is_match.any(0).sum()),
        other_reports=int((~is_match.any(1)).sum()),
    )


def count_matched_metres(drive: Drive) -> Counter[str]:
    """Count the metres outside tunnels, and those within `WAY_TOLERANCE_M` of the matched way."""
    world, matched = drive.world, np.array([output.way or 0 for output in drive.outputs])
    ways = np.array([stretch.way for stretch in world.route.stretches])
    positions_m = world.positions_m + np.array([[-WAY_TOLERANCE_M], [0], [WAY_TOLERANCE_M]])
    is_right = (ways[world.route.find_indices(positions_m)] == matched).any(0)
    steps_m = np.diff(world.odometer_m, prepend=0) * ~world.get_mask("fix_loss")
    return Counter(open_sky_m=round(steps_m.sum()), right_way_m=round(steps_m @ is_right))


def count_failures(drive: Drive) -> Counter[str]:
    return Counter(
        drives=1,
        rises=drive.rises.rise_count,
        recoveries=drive.rises.recovery_count,
        rises_without_evidence=len(drive.rises.violations),
        road_works=len(drive.world.scenario.expect),
        road_works_not_held=len(drive.unmet_expectations),
    )


def score_drives(simulator: Simulator, scenarios: Sequence[Scenario], name: str) -> dict[str, Any]:
    score, map_score, counts = DistanceScore(), DistanceScore(), Counter[str]()
    kinds = ("changed", "missing") if name == "again" else ("higher", "lower")
    report_frames: list[int] = []

    def collect_reports(frame: int, result: FrameResult) -> None:
        report_frames.extend(frame for item in result.disagreements if item.kind in kinds)

    with TemporaryDirectory() as directory:
        for scenario in progress_bar(scenarios, desc=name, unit="drive"):
            variant = create_variant(scenario, simulator.roads.build_route(scenario), name)
            if name == "again":
                if not scenario.route:
                    continue
                variant = prepare_second_drive(simulator, variant, Path(directory))
            report_frames.clear()
            drive = simulator.run_scenario(variant, collect_reports)
            for target in (score, map_score) if scenario.route else (score,):
                target.add_drive(drive.world, drive.outputs)
            counts.update(count_failures(drive))
            if name in ("raised", "lowered", "again"):
                counts.update(count_reports(drive, report_frames))
            if name in ("clean", "flawed", "no-speed") and scenario.route:
                counts.update(count_matched_metres(drive))
    return {**counts, **score.summarise(), "real_maps": map_score.summarise().get("all")}


def count_rises(arguments: argparse.Namespace) -> dict[str, Any]:
    """The networks' outputs are scripted, so that a misread sign is not taken for a rise."""
    counts, failures = Counter[str](), []
    with closing(Simulator(threads=1)) as simulator:
        generated = ScenarioGenerator(simulator.roads, SHORT_ROUTE_M)
        on_maps = ScenarioGenerator(simulator.roads, SHORT_ROUTE_M, arguments.maps)
        seeds = range(arguments.seed, arguments.seed + arguments.scenarios)
        for seed in progress_bar(seeds, desc="rises", unit="scenario"):
            is_on_map = seed % 10 < 10 * SHORT_MAP_FRACTION
            scenario = (on_maps if is_on_map else generated).generate_scenario(seed)
            drive = simulator.run_scenario(scenario)
            counts.update(count_failures(drive))
            if drive.violations:
                failures.append(f"{seed} on the maps" if is_on_map else str(seed))
    return {**counts, "failing_seeds": failures}


def run_measure(name: str, simulator: Simulator, arguments: argparse.Namespace) -> dict[str, Any]:
    if name == "rises":
        return count_rises(arguments)
    scenarios = list(plan_drives(simulator.roads, arguments))
    if name not in ATTACKS:
        return score_drives(simulator, scenarios, name)
    from attacked_signs import attack_signs  # Only this needs torch.

    images = RealSignImages(arguments.gtsrb, arguments.gtsdb, arguments.gtsign, max_tracks=1)
    labels = map(get_limit_label, LIMITS_KPH)
    attack_signs(images, labels, name, arguments.steps, arguments.seed, is_dark=False)
    with closing(Simulator(arguments.mode, images, threads=1)) as attacked:
        return score_drives(attacked, scenarios, name)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("gtsrb", "gtsdb", "gtsign"):
        parser.add_argument(name, type=Path)
    parser.add_argument("maps", type=Path, nargs="+", help="OpenStreetMap files")
    choices = (*DEFAULT_MEASURES, *OTHER_MEASURES, *ATTACKS)
    parser.add_argument("--only", nargs="+", choices=choices, default=DEFAULT_MEASURES)
    parser.add_argument("--mode", choices=("networks", "replay"), default="networks")
    parser.add_argument("--routes", type=int, default=24, help="on each map")
    parser.add_argument("--km", type=float, default=400, help="in all; 0 adds no generated roads")
    parser.add_argument("--scenarios", type=int, default=10_000, help="for the measure `rises`")
    parser.add_argument("--signs", type=int, default=32, help="the maximum per label")
    parser.add_argument("--fps", type=int, default=10)
    parser.add_argument("--steps", type=int, default=50, help="of each attack")
    parser.add_argument("--seed", type=int, default=1_000_000)
    arguments = parser.parse_args()
    images = RealSignImages(arguments.gtsrb, arguments.gtsdb, arguments.gtsign, arguments.signs)
    with closing(Simulator(arguments.mode, images, threads=1)) as simulator:
        for name in arguments.only:
            start_s = time.process_time()
            result = run_measure(name, simulator, arguments)
            cpu_s = round(time.process_time() - start_s)
            print(json.dumps({"measure": name, "cpu_s": cpu_s, **result}), flush=True)


if __name__ == "__main__":
    main()
