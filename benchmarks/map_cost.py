"""The time and memory to build a large map, the time to open it, and its cost for each frame."""

import argparse
import json
import math
import resource
import subprocess
import sys
import time
from contextlib import closing
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import osmium
from msgspec.structs import replace
from osmium.osm import mutable

from offline_training.simulation.generator import ScenarioGenerator
from offline_training.simulation.scenario import Scenario
from offline_training.simulation.simulator import Simulator
from tsr_perception.common.arrays import Array
from tsr_perception.roadmap.graph import RoadGraph
from tsr_perception.roadmap.storage import open_map

ROUTE_M, ROUTE_COUNT = 5000, 5
NODES_A_WAY, DEGREES_A_NODE, FPS = 8, 1.5e-4, 30


def write_grid(path: Path, ways: int) -> None:
    """A town of square blocks, with a way along each side of each."""
    blocks, step = math.ceil(math.sqrt(ways / 2)), NODES_A_WAY - 1
    side = blocks * step + 1
    with osmium.SimpleWriter(path) as writer:
        for row in range(side):
            for column in range(0, side, step if row % step else 1):
                place = 8 + column * DEGREES_A_NODE, 49 + row * DEGREES_A_NODE
                writer.add_node(mutable.Node(id=1 + row * side + column, location=place))
        sides = product(range(blocks), range(blocks), (1, side))
        for number, (row, column, stride) in enumerate(sides, 1):
            first = 1 + (row * side + column) * step
            nodes = list(range(first, first + NODES_A_WAY * stride, stride))
            tags = {"highway": "residential", "maxspeed": "30" if row % 3 else "50", "name": "Weg"}
            writer.add_way(mutable.Way(id=number, nodes=nodes, tags=tags))


def measure_build_cost(directory: Path, ways: int) -> dict[str, float]:
    source, out = directory / "grid.osm.pbf", directory / "grid.db"
    write_grid(source, ways)
    command, started = [sys.executable, "-m", "tsr_perception", "map", "build"], time.perf_counter()
    subprocess.run([*command, source, "--out", out], check=True)
    built = time.perf_counter()
    RoadGraph(open_map(out))
    return {
        "open_s": round(time.perf_counter() - built, 4),
        "build_s": round(built - started, 1),
        "build_peak_mb": resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss // 1000,
        "file_mb": out.stat().st_size // 10**6,
    }


def measure_frame_times(simulator: Simulator, scenario: Scenario) -> Array:
    """Return the CPU milliseconds from each frame's result to the next."""
    times_s: list[float] = []
    simulator.run_scenario(scenario, lambda *_: times_s.append(time.process_time()))
    return 1000 * np.diff(times_s)


def measure_frame_cost(path: Path) -> dict[str, float]:
    """Return what a map adds to a frame with no sign, matching the fixes included."""
    parts = []
    with closing(Simulator(threads=1)) as simulator:
        generator = ScenarioGenerator(simulator.roads, ROUTE_M, [path])
        for seed in range(ROUTE_COUNT):
            scenario = generator.generate_scenario(seed, has_faults=False)
            scenario = replace(scenario, signs=[], sensors=replace(scenario.sensors, fps=FPS))
            baseline_ms = measure_frame_times(simulator, replace(scenario, map=False))
            parts.append(measure_frame_times(simulator, scenario) - baseline_ms)
    times_ms = np.concatenate(parts)
    figures = {"mean": times_ms.mean(), "p99": np.percentile(times_ms, 99), "max": times_ms.max()}
    return {f"frame_{name}_ms": round(float(value), 3) for name, value in figures.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("osm", type=Path, help="real roads to drive on")
    parser.add_argument("--ways", type=int, default=1_000_000, help="of the made-up large map")
    arguments = parser.parse_args()
    with TemporaryDirectory() as directory:
        frame_cost = measure_frame_cost(arguments.osm)
        print(json.dumps(frame_cost | measure_build_cost(Path(directory), arguments.ways)))


if __name__ == "__main__":
    main()
