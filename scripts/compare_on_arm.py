"""Runs the shipped bundle's 8-bit graphs here and under another Python, and compares their signs.

Usage: compare_on_arm.py DATA COMMAND..., where DATA may be empty and COMMAND starts that Python.
"""

import subprocess
import sys
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

import msgspec
import numpy as np

from tsr_perception import FrameResult, open_footage
from tsr_perception.inputs.images import write_png
from tsr_perception.synthetic.demo_drive import render_drive

SLACK_PX = 2


def signs(python: list[str], folder: str, precision: str) -> list[tuple[int, str, str, list[int]]]:
    command = [*python, "-m", "tsr_perception", "run", folder, "--stills", "--precision", precision]
    lines = subprocess.check_output(command).splitlines()
    results = [msgspec.json.decode(line, type=FrameResult) for line in lines]
    return sorted(
        (result.frame, sign.label, sign.verdict, list(sign.box))
        for result in results
        for sign in result.signs
        if sign.verdict != "unknown"
    )


def main() -> None:
    data, *other = sys.argv[1:]
    images = list(islice(render_drive(), 0, None, 60))
    if data:
        images += [frame.image.bgr for frame in islice(open_footage(Path(data, "gtsdb/test")), 12)]
    with TemporaryDirectory() as folder:
        for number, image in enumerate(images):
            write_png(Path(folder, f"{number}.png"), image)
        for precision in ("auto", "int8"):
            here, there = (signs(python, folder, precision) for python in ([sys.executable], other))
            assert here and [x[:3] for x in here] == [x[:3] for x in there], (here, there)
            np.testing.assert_allclose([x[3] for x in there], [x[3] for x in here], atol=SLACK_PX)
            print(f"{precision}: the same {len(here)} signs in {len(images)} frames")


if __name__ == "__main__":
    main()
