"""`sign-lab simulate`: runs scenario files and random scenarios."""

from argparse import Namespace
from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from offline_training.simulation.config import SimulationConfig
from offline_training.simulation.generator import ScenarioGenerator
from offline_training.simulation.scenario import Scenario
from offline_training.simulation.scenario_files import (
    SHIPPED_DIRECTORY,
    format_scenario,
    list_scenario_files,
    read_scenario,
)
from offline_training.simulation.scoring import DistanceScore
from offline_training.simulation.sign_images import load_sign_images
from offline_training.simulation.simulator import Drive, Simulator
from offline_training.simulation.timeline import format_timeline
from tsr_perception.cli.program import given
from tsr_perception.common.errors import InputError
from tsr_perception.common.files import check_outputs, write_text
from tsr_perception.common.progress import progress_bar
from tsr_perception.settings import Settings, checked

SCORE_COLUMNS = ("limit_right", "limit_unknown", "cap_above", "cap_below")
MAX_RANDOM_TIMELINES = 3


def _print_result(name: str, drive: Drive, has_timeline: bool) -> None:
    violations, world = drive.violations, drive.world
    print(f"{'FAIL' if violations else 'PASS'} {name}")
    for frame, message in violations:
        print(f"  at {world.positions_m[frame]:.0f} m, {world.times_s[frame]:.1f} s: {message}")
    if has_timeline:
        print(*format_timeline(world, drive.outputs, violations), "", sep="\n")


def _format_score(score: DistanceScore) -> Iterator[str]:
    yield f"{'roads':<10}{'km':>8}" + "".join(f"{name:>15}" for name in SCORE_COLUMNS)
    for subset, row in score.summarise().items():
        cells = "".join(f"{row[name]:>15.2%}" for name in SCORE_COLUMNS)
        yield f"{subset:<10}{row['km']:>8.1f}{cells}"


def _save_scenario(path: Path, scenario: Scenario) -> None:
    """An existing file is replaced only if it is identical, since a user may have edited it."""
    text = format_scenario(scenario)
    check_outputs([(path, lambda file: file.read_bytes() == text.encode())])
    write_text(path, text)


def _run_files(
    simulator: Simulator, scenarios: dict[Path, Scenario], config: SimulationConfig
) -> Iterator[Drive]:
    for path, scenario in scenarios.items():
        try:
            drive = simulator.run_scenario(scenario)
        except InputError as error:
            raise InputError(f"{path}: {error}") from error
        name = path.name if path.parent == SHIPPED_DIRECTORY else str(path)
        _print_result(name, drive, config.timeline or bool(drive.violations))
        yield drive


def _run_random(
    simulator: Simulator, config: SimulationConfig, arguments: Namespace
) -> Iterator[Drive]:
    generator = ScenarioGenerator(simulator.roads, config.length_m, arguments.map_paths)
    score, failure_count = DistanceScore(), 0
    for seed in progress_bar(range(config.seed, config.seed + config.random), unit="scenario"):
        scenario = generator.generate_scenario(seed, not config.no_faults)
        drive = simulator.run_scenario(scenario)
        score.add_drive(drive.world, drive.outputs)
        failure_count += bool(drive.violations)
        if drive.violations or config.timeline:
            has_timeline = config.timeline or failure_count <= MAX_RANDOM_TIMELINES
            _print_result(f"seed {seed}", drive, has_timeline)
        if drive.violations and arguments.save_failures:
            _save_scenario(arguments.save_failures / f"seed-{seed}.yaml", scenario)
        yield drive
    print(*_format_score(score), sep="\n")


def simulate(arguments: Namespace) -> int:
    config = checked(SimulationConfig, given(SimulationConfig, arguments))
    if not config.random and (arguments.map_paths or arguments.save_failures or config.no_faults):
        raise InputError("--map, --no-faults and --save-failures need --random N")
    paths = arguments.scenarios or ([] if config.random else [SHIPPED_DIRECTORY])
    scenarios = {file: read_scenario(file) for path in paths for file in list_scenario_files(path)}
    images = load_sign_images(arguments.data, config.signs_per_label) if arguments.data else None
    counts, scripted_labels = Counter[str](), set[str]()
    with closing(Simulator(config.mode, images, **given(Settings, arguments))) as simulator:
        runs = [_run_files(simulator, scenarios, config)]
        runs += [_run_random(simulator, config, arguments)] if config.random else []
        for drive in (drive for run in runs for drive in run):
            counts["failed" if drive.violations else "passed"] += 1
            counts["rises"] += drive.rises.rise_count
            counts["violations"] += len(drive.rises.violations)
            scripted_labels |= drive.scripted_labels
        source = simulator.images.description if simulator.images else "scripted network outputs"
    if scripted_labels:
        print(f"scripted, since there is no image of them: {', '.join(sorted(scripted_labels))}")
    print(
        f"{counts['passed']} passed, {counts['failed']} failed, with {source}; "
        f"{counts['rises']} rises of the cap, {counts['violations']} rises without evidence"
    )
    return int(bool(counts["failed"]))
