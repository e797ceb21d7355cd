"""`sign-lab train`: trains a bundle."""

import json
import sys
from argparse import Namespace

from offline_training.cli.extras import require
from offline_training.cli.job import Job
from offline_training.data.loading import hold_out, read_dataset


def train(arguments: Namespace) -> None:
    job = Job.of(arguments)
    require("train")
    datasets = [read_dataset(root, "train") for root in arguments.datasets]
    training, validation = zip(*map(hold_out, datasets), strict=True)
    with job.running(datasets) as (run, record):
        from offline_training.data.training_data import load_training_data
        from offline_training.training import distributed
        from offline_training.training.bundling import write_bundle
        from offline_training.training.recipe import train_networks

        training_data = load_training_data(
            training, job.config.drawings, job.config.seed, job.svgs, worker_count=run.threads
        )
        models = train_networks(training_data, job.config, run, job.present)
        if not distributed.is_primary():
            return
    manifest = write_bundle(
        arguments.out, models, training_data.labels, record, validation, run.threads
    )
    print(json.dumps(manifest.scores, indent=2))
    print(f"wrote {arguments.out}; the checkpoints in {job.work} can be deleted", file=sys.stderr)
