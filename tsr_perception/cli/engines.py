"""`sign-guard engines build`: compiles a bundle's TensorRT engines ahead of time."""

import sys
from argparse import Namespace

from trt_engines import library
from trt_engines.device import Device
from trt_engines.library import EngineError
from tsr_perception.backends import engines
from tsr_perception.bundle.storage import load_bundle
from tsr_perception.cli.program import given
from tsr_perception.settings import Settings, checked

NO_GPU = "any RTX card"


def build(arguments: Namespace) -> None:
    settings = checked(Settings, given(Settings, arguments))
    bundle = load_bundle(settings.bundle)
    can_build_blind = library.is_rtx()
    try:
        device = Device()
    except EngineError as error:
        if not can_build_blind:
            raise
        device = None
        print(f"building for {NO_GPU}, without running the engines: {error}", file=sys.stderr)
    cache = engines.open_cache(settings, device.name if device else NO_GPU)
    specs = engines.engine_specs(bundle, settings)
    for spec in specs:
        if cache.read(spec) is None:
            engines.build(cache, spec)
    if device:
        engines.open_gpu(bundle, settings, device)
    print(*map(cache.path, specs), sep="\n")
