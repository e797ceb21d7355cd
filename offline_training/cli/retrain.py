"""`sign-lab retrain`: audits untrusted data, mitigates poisoning and trains a bundle."""

import json
import shutil
import sys
from argparse import Namespace

from offline_training.cli.extras import require
from offline_training.cli.job import Job, sources
from offline_training.data.loading import read_dataset
from offline_training.training.config import QUICK, RetrainConfig, TrainConfig
from tsr_perception.cli.program import given
from tsr_perception.common.files import atomic_output
from tsr_perception.settings import checked

ROW = "{data:22} {signs:6} signs  {measure:18} old {old:6.1%}  new {new:6.1%}{remark}"


def retrain(arguments: Namespace) -> int:
    settings = checked(RetrainConfig, given(RetrainConfig, arguments))
    for name in QUICK:
        if getattr(arguments, name) is None:
            setattr(arguments, name, settings.steps.get(name, getattr(TrainConfig(), name)))
    job = Job.of(arguments)
    require("attack")
    trusted = read_dataset(arguments.trusted, "train") if arguments.trusted else None

    from offline_training.poisoning import retraining
    from offline_training.training import distributed

    old, target = job.present, settings.target
    data = retraining.audit_data(arguments.datasets, trusted, old.labels if settings.extend else ())
    datasets = [audit.training for audit in data.audits]
    origin = {"extends": old.manifest.networks.classifier.fp32.sha256} if settings.extend else {}
    with job.running(datasets, trusted=sources(data.trusted), target=target, **origin) as running:
        run, record = running
        retrained = retraining.train_mitigated(data, job.config, settings, run, old, job.svgs)
        if not distributed.is_primary():
            return 0
    candidate = job.work / "candidate"
    manifest = retraining.write_candidate(candidate, retrained, record, settings.quick, run.threads)
    brief = {key: retrained.verdict[key] for key in ("poisoned", "mitigation")}
    print(json.dumps({**brief, **manifest.scores}, indent=2))
    compared = manifest.scores.get("compared", [])
    for row in compared:
        print(ROW.format(**row, remark="  worse" * row["is_worse"]), file=sys.stderr)
    if any(row["is_worse"] for row in compared):
        print(
            f"keep the old bundle: the new one is worse, so it stays in {candidate}; check the "
            "labels, or add images of the classes that it lost",
            file=sys.stderr,
        )
        return 1
    if (worst := retraining.worst_accuracy(manifest)) < settings.least:
        print(
            f"the bundle scores {worst:.1%} on validation data, less than --least, so it stays in "
            f"{candidate}; train longer, or on more data",
            file=sys.stderr,
        )
        return 1
    with atomic_output(arguments.out) as draft:
        shutil.copytree(candidate, draft)
    print(f"wrote {arguments.out}; {job.work} can be deleted", file=sys.stderr)
    return 0
