"""Held-out real signs through the shipped networks."""

from contextlib import closing

import pytest

from offline_training.simulation.scenario import MotionStep, Scenario, Section, Sensors, Sign
from offline_training.simulation.scoring import DistanceScore
from offline_training.simulation.sign_images import load_sign_images
from offline_training.simulation.simulator import Simulator

LABELS = ("speed_limit_30", "stop", "speed_limit_70", "stop") * 2


@pytest.mark.parametrize("mode", ["networks", "replay"])
def test_real_signs_give_each_limit_within_two_seconds(data, mode):
    scenario = Scenario(
        road=[Section(length_m=900)],
        signs=[Sign(at_m=60 + 100 * index, label=label) for index, label in enumerate(LABELS)],
        motion=[MotionStep(to_m=900, speed_kph=60)],
        sensors=Sensors(fps=30, fixes=False, speed=False),
    )
    with closing(Simulator(mode, load_sign_images(data, 8), device="cpu")) as simulator:
        drive = simulator.run_scenario(scenario)
    score = DistanceScore()
    score.add_drive(drive.world, drive.outputs)
    row = score.summarise()["all"]
    assert (drive.violations, drive.scripted_labels) == ([], set())
    assert (row["limit_right"], row["cap_above"], row["cap_below"]) == (1, 0, 0)
    assert row["limit_right_without_grace"] >= 0.97
    assert row["nominal"] >= 0.98
