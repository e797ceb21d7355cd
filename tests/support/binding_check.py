"""Runs our builder and runner against one release's real Python bindings, without its libraries.

TensorRT's objects cannot be made without a GPU, so each is a proxy that checks every attribute and
call against the real class's signatures, and answers with the documented type.
"""

import ctypes
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path
from types import SimpleNamespace

from trt_engines import builder, engine, library

PLAIN = {"int": 2, "bool": True, "str": "name", "IParserError": "error"}
checked = []


def load_bindings(folder):
    (extension,) = Path(folder).glob("tensorrt_bindings/tensorrt*.so")
    undefined = subprocess.check_output(["nm", "-Du", extension], text=True)
    names = re.findall(r" U ([a-z]\w+)$", undefined, re.MULTILINE)
    empty_functions = "".join(f"long {name}(void) {{ return 0; }}" for name in names)
    with tempfile.TemporaryDirectory() as stubs:
        for name in set(re.findall(rb"libnv\w+\.so\.\d+", extension.read_bytes())):
            path = f"{stubs}/{name.decode()}"
            command = ["gcc", "-shared", "-xc", "-", f"-Wl,-soname,{name.decode()}", "-o", path]
            subprocess.run(command, input=empty_functions, text=True, check=True)
            ctypes.CDLL(path)
    sys.setdlopenflags(os.RTLD_LAZY)
    sys.path.insert(0, folder)
    import tensorrt_bindings

    return tensorrt_bindings


def accepts(annotation, value):
    name = annotation.split(" = ")[0].rpartition(".")[2]
    if isinstance(value, Proxy):
        return name in [kind.__name__ for kind in value.kind.__mro__]
    wanted = {bytes: "[Bb]uffer", tuple: "Dims", int: "int|SupportsInt|SupportsIndex"}
    return re.search(wanted.get(type(value), type(value).__name__), annotation)


def call(owner, name, arguments):
    for listed, result in re.findall(
        rf"{name}\(self: (.*)\) -> (.*)", getattr(owner, name).__doc__
    ):
        parameters = [text.partition(": ")[2] for text in re.split(r", (?=\w+: )", listed)[1:]]
        needed = sum(" = " not in text for text in parameters)
        if needed <= len(arguments) <= len(parameters) and all(map(accepts, parameters, arguments)):
            checked.append(f"{owner.__name__}.{name}")
            return answer(result)
    raise TypeError(f"{owner.__name__}.{name}{arguments} fits no signature")


def answer(annotation):
    name = re.split(r"[.:]", annotation.strip())[-1]
    if name in PLAIN or name == "None":
        return PLAIN.get(name)
    if name.startswith("Dims"):
        return (1, 2)
    kind = getattr(trt, name)
    return next(iter(kind.__members__.values())) if hasattr(kind, "__members__") else Proxy(kind)


class Proxy:
    def __init__(self, kind):
        vars(self)["kind"] = kind

    def __getattr__(self, name):
        member = getattr(self.kind, name)
        if isinstance(member, property):
            return answer(member.fget.__doc__.partition("->")[2].splitlines()[0])
        return lambda *arguments: call(self.kind, name, arguments)

    def __setattr__(self, name, value):
        assert getattr(self.kind, name).fset
        checked.append(f"{self.kind.__name__}.{name}")

    def __bytes__(self):
        assert self.kind is trt.IHostMemory
        return b"memory"


class Module:
    __name__ = "tensorrt"

    def __getattr__(self, name):
        real = getattr(trt, name)
        if name not in ("Builder", "OnnxParser", "Runtime"):
            return real

        def construct(*arguments):
            given = [
                Proxy(type(item)) if isinstance(item, trt.ILogger) else item for item in arguments
            ]
            call(real, "__init__", given)
            return Proxy(real)

        return construct


if __name__ == "__main__":
    trt = load_bindings(sys.argv[1])
    library.tensorrt = Module
    shape = (1, 2)
    spec = builder.EngineSpec("net", b"onnx", "fp16", builder.Profile(shape, shape, shape))
    plan, timings = builder.build(spec, b"", print)
    buffer = SimpleNamespace(shape=shape, size=2, data=SimpleNamespace(ptr=1))
    device = SimpleNamespace(stream=buffer.data, scratch=lambda size: buffer)
    engine.Engine(plan, device).bind(buffer, buffer)()
    Proxy(trt.OnnxParser).get_error(0)
    print(library.version(), *checked, sep="\n")
