"""`sign-guard bench`: measures latency by stage."""

import json
from argparse import Namespace
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice
from typing import Any

import cv2
import numpy as np

from tsr_perception.cli.program import given
from tsr_perception.common.errors import InputError
from tsr_perception.common.progress import progress_bar
from tsr_perception.inputs.encodings import RawFrame
from tsr_perception.inputs.footage import open_footage
from tsr_perception.pipeline import Pipeline
from tsr_perception.settings import DEFAULT_FPS, LONGEST_SIDE_PX, Settings
from tsr_perception.synthetic.demo_drive import render_drive

WARM_UP_FRAMES = 5
MEASURES: dict[str, Callable[[list[float]], Any]] = {
    "median": np.median,
    "p99": partial(np.percentile, q=99),
    "mean": np.mean,
}


def _frames(arguments: Namespace) -> Iterator[RawFrame]:
    while True:
        if arguments.input:
            frames = (frame.image for frame in open_footage(arguments.input))
        else:
            frames = (RawFrame.from_bgr(image) for image in render_drive())
        for frame in frames:
            size = arguments.size
            yield RawFrame.from_bgr(cv2.resize(frame.bgr, size)) if size else frame


def bench(arguments: Namespace) -> None:
    if arguments.frames < 1 or not all(0 < n <= LONGEST_SIDE_PX for n in arguments.size or ()):
        raise InputError(f"--frames must be at least 1, and --size from 1 to {LONGEST_SIDE_PX}")
    pipeline = Pipeline(**given(Settings, arguments))
    times: dict[str, list[float]] = defaultdict(list)
    total = WARM_UP_FRAMES + arguments.frames
    fps = open_footage(arguments.input).fps if arguments.input else DEFAULT_FPS
    frames = progress_bar(islice(_frames(arguments), total), total=total, unit="frame", delay=2)
    for number, frame in enumerate(frames):
        latency_ms = pipeline.process(frame, number / fps).latency_ms
        for stage, milliseconds in {**pipeline.stage_ms, "total": latency_ms}.items():
            times[stage].append(milliseconds)
    stages = {
        stage: {
            f"{name}_ms": round(float(measure(values[WARM_UP_FRAMES:])), 2)
            for name, measure in MEASURES.items()
        }
        for stage, values in times.items()
    }
    backend, size = pipeline.backend.description, [frame.width, frame.height]
    if arguments.json:
        print(json.dumps({"backend": backend, "size": size, "stages": stages}))
        return
    print(f"{arguments.frames} frames of {size[0]}x{size[1]}, {backend}")
    print(f"{'stage':10}", *(f"{name + ' ms':>10}" for name in MEASURES), sep="")
    for stage, measured in stages.items():
        print(f"{stage:10}", *(f"{value:10.2f}" for value in measured.values()), sep="")
