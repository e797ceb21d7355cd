"""Builds, caches and loads a bundle's networks as TensorRT engines."""

import sys
from contextlib import suppress
from pathlib import Path

from trt_engines import library
from trt_engines.builder import EngineSpec, Profile
from trt_engines.cache import EngineCache, default_folder
from trt_engines.device import Device
from trt_engines.engine import Engine, Network
from trt_engines.library import EngineError
from tsr_perception.backends.base import CANDIDATES, PIXELS_A_PACK, SMALLEST_VIEW_PX
from tsr_perception.backends.cpu import CpuBackend
from tsr_perception.backends.gpu import BATCH, PACKED_LOCATOR, GpuBackend
from tsr_perception.backends.parity import check_parity
from tsr_perception.bundle.storage import Bundle
from tsr_perception.common.progress import progress_bar
from tsr_perception.guard.inspection import GuardInspection, choose_inspection
from tsr_perception.settings import Settings

USUAL_FRAME = (1920, 1080)


def _precision(settings: Settings) -> str:
    return "fp16" if settings.precision == "auto" else settings.precision


def engine_specs(bundle: Bundle, settings: Settings) -> list[EngineSpec]:
    size, largest = bundle.manifest.preprocessing.crop_px, settings.largest_frame
    frames = ((SMALLEST_VIEW_PX,) * 2, tuple(map(min, USUAL_FRAME, largest)), largest)
    profiles = {
        "locator": Profile(*((1, height, width, 3) for width, height in frames)),
        "classifier": Profile(*((count, 3, size, size) for count in (1, BATCH, CANDIDATES))),
    }
    if guard := bundle.manifest.guard:
        for name, (views, side, _) in GuardInspection(guard, len(bundle.labels)).shapes.items():
            counts = (1, BATCH * views, BATCH * views)
            profiles[name] = Profile(*((count, 3, side, side) for count in counts))
    precision = _precision(settings)
    specs = {
        name: EngineSpec(name, graphs[precision], precision, profiles[name])
        for name, graphs in bundle.models.items()
    }
    if packed := bundle.models["locator"].get(f"packed_{precision}"):
        shapes = ((1, y, x // PIXELS_A_PACK, 3 * PIXELS_A_PACK) for x, y in frames)
        specs["locator"] = EngineSpec(PACKED_LOCATOR, packed, precision, Profile(*shapes))
    return list(specs.values())


def open_cache(settings: Settings, gpu: str) -> EngineCache:
    folder = settings.engine_cache
    return EngineCache(Path(folder).expanduser() if folder else default_folder(), gpu)


def build(cache: EngineCache, spec: EngineSpec) -> bytes:
    # It takes minutes, which a log with no progress bar must explain too.
    print(f"building the {spec.precision} {spec.name}", file=sys.stderr)
    with progress_bar(unit="phase") as bar:

        def show(done: int, total: int) -> None:
            bar.total = total
            bar.update(done - bar.n)

        return cache.build(spec, show)


def _load(cache: EngineCache, spec: EngineSpec, device: Device) -> Engine:
    if plan := cache.read(spec):
        with suppress(EngineError):  # Stale in a way that its key does not show.
            return Engine(plan, device)
    return Engine(build(cache, spec), device)


def open_gpu(bundle: Bundle, settings: Settings, device: Device) -> GpuBackend:
    """Builds the engines that are missing, and refuses any that disagrees with ONNX Runtime."""
    cache, precision = open_cache(settings, device.name), _precision(settings)
    networks: dict[str, Network] = {
        spec.name: _load(cache, spec, device) for spec in engine_specs(bundle, settings)
    }
    description = f"{library.version()}, {precision}, on {device.name}"
    largest, defence = settings.largest_frame, settings.defence
    backend = GpuBackend(bundle, device, networks, largest, defence, description)
    reference = CpuBackend(bundle, settings.threads, "fp32", defence)
    inspection = choose_inspection(bundle.manifest, defence)
    check_parity(backend, reference, precision, largest, inspection)
    return backend
