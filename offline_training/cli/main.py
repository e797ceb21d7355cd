"""The commands and options of `sign-lab`."""

from collections.abc import Sequence
from pathlib import Path

from offline_training.evaluation.robustness.config import PARTS, AttackConfig
from offline_training.poisoning.config import ExperimentConfig, PoisonConfig
from offline_training.poisoning.paper.published import CELLS
from offline_training.simulation.config import SimulationConfig
from offline_training.training.config import QUICK, HardwareConfig, RetrainConfig, TrainConfig
from tsr_perception.cli.program import Program
from tsr_perception.settings import MODEL_SETTINGS, Settings

HERE = "offline_training.cli"
DATASETS = "folders of YOLO, COCO, Pascal VOC, CVAT, one folder a class, or a known public set"


def main(argv: Sequence[str] | None = None) -> int:
    program = Program("sign-lab", "Audit data, and train, score and attack Sign Guard's models.")

    train = program.command("train", f"{HERE}.train:train", "train a bundle; rerun to resume")
    retrain = program.command(
        "retrain",
        f"{HERE}.retrain:retrain",
        "the same for untrusted data: audit and mitigate first",
    )
    for parser in (train, retrain):
        parser.add_argument("datasets", type=Path, nargs="+", metavar="DATASET", help=DATASETS)
        parser.add_argument(
            "--out", type=Path, required=True, metavar="BUNDLE", help="a new folder"
        )
        parser.add_argument("--work", type=Path, help="for checkpoints (default: BUNDLE.work)")
        parser.add_argument(
            "--bundle",
            default="",
            help="to fine-tune, or for its locator if the data has no frames (default: shipped)",
        )
        parser.add_argument(
            "--catalogue",
            type=Path,
            action="append",
            metavar="FOLDER",
            help="drawings of signs, as SVG; may be repeated",
        )
        parser.declare(TrainConfig)
        parser.declare(HardwareConfig)
    retrain.add_argument(
        "--trusted", type=Path, metavar="DATASET", help="a few images known to be clean"
    )
    retrain.declare(RetrainConfig)
    retrain.set_defaults(**dict.fromkeys(QUICK))  # Unless given, they depend on --quick.

    evaluate = program.command("evaluate", f"{HERE}.evaluate:evaluate", "score a bundle, as JSON")
    evaluate.add_argument(
        "datasets", type=Path, nargs="+", metavar="DATASET", help=f"{DATASETS}; or drives"
    )
    evaluate.add_argument(
        "--split",
        choices=("test", "validation"),
        default="test",
        help="validation is the part that `train` holds out (default: test)",
    )
    evaluate.declare(Settings, MODEL_SETTINGS)

    simulate = program.command(
        "simulate", f"{HERE}.simulate:simulate", "drive through scenarios; exit 1 if one fails"
    )
    simulate.add_argument(
        "scenarios",
        type=Path,
        nargs="*",
        metavar="SCENARIO",
        help="YAML files or directories (default: the shipped scenarios)",
    )
    simulate.add_argument(
        "--data", type=Path, metavar="DIRECTORY", help="with gtsrb, gtsdb and gtsign220"
    )
    simulate.add_argument(
        "--map",
        type=Path,
        action="append",
        default=[],
        dest="map_paths",
        metavar="FILE",
        help="a map or an OpenStreetMap file to draw random routes from; may be repeated",
    )
    simulate.add_argument(
        "--save-failures", type=Path, metavar="DIRECTORY", help="for failing random scenarios"
    )
    simulate.declare(SimulationConfig)
    simulate.declare(Settings, MODEL_SETTINGS)

    attack = program.command("attack", f"{HERE}.attack:attack", "attack a bundle; rerun to resume")
    attack.add_argument("datasets", type=Path, nargs="+", metavar="DATASET", help=DATASETS)
    attack.add_argument("--out", type=Path, default=Path("out/attack"), help="default: out/attack")
    attack.add_argument("--only", nargs="+", choices=PARTS, default=PARTS, help="default: all")
    attack.declare(AttackConfig)
    attack.declare(Settings, ("bundle", "device", "threads"))

    audit = program.command("audit", f"{HERE}.audit:audit", "exit 1 if the data is poisoned")
    audit.add_argument("dataset", type=Path, metavar="DATASET", help=DATASETS)
    audit.add_argument("--json", type=Path, metavar="FILE", help="the verdict and flagged images")
    audit.add_argument("--report", type=Path, metavar="FILE", help="the evidence, as HTML")

    poison = program.command(
        "poison", f"{HERE}.poison:poison", "write a poisoned copy, to test with"
    )
    poison.add_argument("dataset", type=Path, metavar="DATASET", help="a set of crops")
    poison.add_argument("--out", type=Path, required=True, help="a new folder")
    poison.declare(PoisonConfig)
    poison.declare(HardwareConfig)

    reproduce = program.command(
        "reproduce", f"{HERE}.reproduce:reproduce", "repeat the poisoning paper; rerun to resume"
    )
    reproduce.add_argument("datasets", type=Path, nargs="+", metavar="DATASET", help="of crops")
    reproduce.add_argument(
        "--out", type=Path, default=Path("out/reproduce"), help="default: out/reproduce"
    )
    reproduce.add_argument(
        "--only", nargs="+", choices=CELLS, default=CELLS, metavar="CELL", help=", ".join(CELLS)
    )
    reproduce.declare(ExperimentConfig)
    reproduce.declare(HardwareConfig)
    return program.run(argv)
