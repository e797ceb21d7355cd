"""Checks that a command's optional dependencies are installed."""

from importlib.util import find_spec

from tsr_perception.common.errors import InputError

TRAIN = ("torch", "onnx", "safetensors", "scipy", "fontawesomefree", "timm")
EXTRAS = {"train": TRAIN, "attack": (*TRAIN, "art", "foolbox", "pyautoattack", "skimage")}


def require(extra: str) -> None:
    if not all(map(find_spec, EXTRAS[extra])):
        raise InputError(
            f"this needs the `{extra}` extra; in the checkout, pip install '.[{extra}]'"
        )
