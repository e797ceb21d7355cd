"""The shipped scenarios, and the rule for rising in random ones."""

import pytest

from offline_training.simulation.generator import ScenarioGenerator
from offline_training.simulation.scenario_files import (
    SHIPPED_DIRECTORY,
    list_scenario_files,
    read_scenario,
)
from offline_training.simulation.timeline import format_timeline


def assert_passes(drive):
    violations = drive.violations
    assert not violations, "\n".join(format_timeline(drive.world, drive.outputs, violations))


@pytest.mark.parametrize("path", list_scenario_files(SHIPPED_DIRECTORY), ids=lambda path: path.stem)
def test_shipped_scenario_passes(simulator, path):
    scenario = read_scenario(path)
    assert scenario.expect
    assert_passes(simulator.run_scenario(scenario))


@pytest.mark.parametrize("map_names", [(), ("kirchfeld.osm.pbf",)], ids=["generated", "real map"])
def test_nothing_rises_without_evidence_in_random_scenarios(simulator, request, map_names):
    paths = [request.getfixturevalue("data") / "maps" / name for name in map_names]
    generator = ScenarioGenerator(simulator.roads, 300, paths)
    rise_count = works_count = 0
    for seed in range(40 if paths else 120):
        drive = simulator.run_scenario(generator.generate_scenario(seed))
        assert_passes(drive)
        rise_count += drive.rises.rise_count
        works_count += len(drive.world.scenario.expect)
    assert rise_count >= 10
    assert works_count >= 2
