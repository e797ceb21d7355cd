"""A short attack on a new bundle, for its manifest. `sign-lab attack` is the thorough one."""

from pathlib import Path

from msgspec.structs import asdict

from offline_training.data.dataset import Dataset
from offline_training.evaluation.robustness.config import AttackConfig
from offline_training.evaluation.robustness.context import EvaluationContext
from offline_training.evaluation.robustness.crops import THREATS
from offline_training.evaluation.robustness.metrics import Metrics, proportion, silent_errors
from offline_training.models.devices import flush_denormals

ATTACK_CONFIG = AttackConfig(crops=200, steps=50, restarts=1)
QUICK_ATTACK_CONFIG = AttackConfig(crops=40, steps=20, restarts=1)


@flush_denormals()
def spot_check(bundle: Path, dataset: Dataset, config: AttackConfig, threads: int) -> Metrics:
    context = EvaluationContext(
        config, {"bundle": bundle, "device": "cpu", "threads": threads}, [dataset]
    )
    errors = {
        name: proportion(
            silent_errors(context.read(threat(context.attacker, context.samples)), context.samples)
        )
        for name, threat in THREATS.items()
    }
    return {**{key: asdict(config)[key] for key in ("steps", "restarts")}, "silent": errors}
