"""The whole pipeline on full frames, beside YOLO26n's bare network at 640x384, in one run.

The two take turns on each frame, so that a busy machine slows both alike. Needs the `peer` extra.
"""

import argparse
import io
import math
import os
import time
import warnings
from argparse import Namespace
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from itertools import islice
from pathlib import Path
from resource import RUSAGE_SELF, getrusage
from typing import cast

import cv2
import numpy as np
import torch
from torch_engines import TorchNetwork, on_torch

from trt_engines.builder import EngineSpec, Profile, Shape
from trt_engines.device import CudaGraph, Device, HostDeviceBuffer
from trt_engines.engine import Engine, Network
from trt_engines.library import EngineError
from tsr_perception import InputError, Pipeline, RawFrame, Settings, open_footage
from tsr_perception.backends import engines
from tsr_perception.backends.cpu import CpuNetwork
from tsr_perception.inputs.frames import Frame
from tsr_perception.settings import DEFAULT_FPS
from tsr_perception.synthetic.demo_drive import render_drive

PEER_SHAPE = (1, 3, 384, 640)
WARM_UP = 10
Runner = Callable[[], object]


def peer_network() -> torch.nn.Module:
    """Untrained, which changes nothing about its speed."""
    # Ultralytics reads these on import. Offline, it sends no analytics or crash reports.
    os.environ.update(YOLO_OFFLINE="true", YOLO_AUTOINSTALL="false")
    from ultralytics.nn.tasks import DetectionModel

    cv2.setNumThreads(-1)  # That import turns OpenCV's threads off, for the whole process.
    model = DetectionModel("yolo26n.yaml", verbose=False).eval().fuse(verbose=False)
    model.model[-1].export, model.model[-1].format = True, "onnx"
    return cast(torch.nn.Module, model)


def export_peer(shape: Shape, dtype: torch.dtype) -> bytes:
    model, example, target = peer_network().to(dtype), torch.zeros(shape, dtype=dtype), io.BytesIO()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        torch.onnx.export(model, (example,), target, opset_version=17, dynamo=False)  # type: ignore[arg-type]
    return target.getvalue()


@cache
def peer_on_cpu(shape: Shape, threads: int) -> Runner:
    network = CpuNetwork(export_peer(shape, torch.float32), threads, spins=True)
    batch = np.random.default_rng(0).random(shape, np.float32)
    return lambda: network(batch)


def _peer_on_gpu(device: Device, network: Network, shape: Shape) -> Runner:
    """FP16, as one CUDA graph, with its input already on the device."""
    with torch.no_grad():
        expected = peer_network()(torch.zeros(shape))
    source, target = (HostDeviceBuffer(device, x, np.float16) for x in (shape, expected.shape))
    source.host[:] = np.random.default_rng(0).random(shape)
    source.upload()
    replay = CudaGraph(device, network.bind(source.array, target.array))

    def run() -> object:
        replay()
        return target.download(), source, network  # The graph needs their memory to live on.

    return run


@cache
def peer_on_cudnn(shape: Shape) -> Runner:
    device, where = Device(), torch.device("cuda")
    return _peer_on_gpu(device, TorchNetwork(peer_network().half().cuda(), device, where), shape)


@cache
def peer_on_tensorrt(shape: Shape) -> Runner:
    device, model = Device(), export_peer(shape, torch.float16)
    spec = EngineSpec("yolo26n", model, "fp16", Profile(shape, shape, shape))
    plans = engines.open_cache(Settings(), device.name)
    return _peer_on_gpu(
        device, Engine(plans.read(spec) or engines.build(plans, spec), device), shape
    )


def _clips(footage: Sequence[Path], most: int) -> Iterator[list[Frame]]:
    for path in footage:
        yield list(islice(open_footage(path), most))
    if not footage:
        images = (RawFrame.from_bgr(cv2.resize(image, (1360, 800))) for image in render_drive())
        yield [Frame(x, n / DEFAULT_FPS, "", n) for n, x in enumerate(islice(images, most))]


def race(pipeline: Pipeline, peer_for: Callable[[Shape], Runner], arguments: Namespace) -> None:
    times: dict[str, list[float]] = defaultdict(list)
    for frames in _clips(arguments.footage, arguments.frames):
        sides = (32 * math.ceil(x / 32) for x in (frames[0].image.height, frames[0].image.width))
        peer = peer_for((1, 3, *sides) if arguments.full_peer else PEER_SHAPE)
        for frame in frames[:WARM_UP]:
            pipeline.process(frame.image, frame.stamp)
            peer()
        pipeline.reset()
        for frame in frames:
            started = time.perf_counter()
            pipeline.process(frame.image, frame.stamp)
            between = time.perf_counter()
            peer()
            times["YOLO26n"].append(1000 * (time.perf_counter() - between))
            times["Sign Guard"].append(1000 * (between - started))
            for name, milliseconds in pipeline.stage_ms.items():
                times[f"  {name}"].append(milliseconds)
    print(f"{len(times['YOLO26n'])} frames; {pipeline.backend.description}")
    for name, values in times.items():
        mean, (median, p99) = np.mean(values), np.percentile(values, (50, 99))
        print(f"{name:12} mean {mean:6.2f} ms, median {median:6.2f} ms, p99 {p99:6.2f} ms")
    ratio = np.mean(times["YOLO26n"]) / np.mean(times["Sign Guard"])
    print(f"by the means, Sign Guard is {ratio:.2f} times as fast")
    print(f"the process has used up to {getrusage(RUSAGE_SELF).ru_maxrss / 1000:.0f} MB\n")


def race_on_gpu(arguments: Namespace) -> None:
    before, peer = Device().used_bytes(), peer_on_tensorrt
    try:
        pipeline = Pipeline(device="cuda", precision=arguments.precision, stills=arguments.stills)
    except InputError as error:
        print(f"{error}\nSo both sides run on torch's cuDNN.")
        pipeline, peer = on_torch(Device(), torch.device("cuda"), arguments.stills), peer_on_cudnn
    pipeline.process(next(_clips(arguments.footage, 1))[0].image)
    print(f"Sign Guard takes {(Device().used_bytes() - before) / 1e6:.0f} MB of the GPU's memory")
    race(pipeline, peer, arguments)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("footage", type=Path, nargs="*", help="default: the demo's drive")
    parser.add_argument("--frames", type=int, default=400, help="of each, at most")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--precision", default="auto", help="Sign Guard's")
    parser.add_argument("--stills", action="store_true", help="the frames are unrelated")
    parser.add_argument("--full-peer", action="store_true", help="give the peer every pixel too")
    parser.add_argument("--gpu", action="store_true", help="race on the GPU as well")
    arguments = parser.parse_args()
    settings = {name: getattr(arguments, name) for name in ("threads", "precision", "stills")}
    on_cpu = partial(peer_on_cpu, threads=arguments.threads)
    race(Pipeline(device="cpu", **settings), on_cpu, arguments)
    if arguments.gpu:
        try:
            race_on_gpu(arguments)
        except EngineError as error:
            parser.exit(1, f"no race on the GPU: {error}\n")


if __name__ == "__main__":
    main()
