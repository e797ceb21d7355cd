"""The command line on each kind and size of input: start-up, frames a second and peak memory."""

import argparse
import os
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from itertools import cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory

import av
import cv2
import numpy as np

from tsr_perception import open_footage

SIZES = {"vga": (640, 480), "1080p": (1920, 1080), "4k": (3840, 2160)}
SCENES, FRAMES_A_SCENE = 10, 30


def _make_inputs(footage: Path, size: tuple[int, int], folder: Path) -> None:
    """Each picture is zoomed into for a second, so that tracks form and the encoder sees motion."""
    (folder / "images").mkdir()
    with av.open(folder / "drive.mp4", "w") as video:
        options = {"preset": "veryfast"}
        stream = video.add_stream("libx264", 30, options, width=size[0], height=size[1])
        for number, frame in enumerate(islice(open_footage(footage), SCENES)):
            whole = cv2.resize(frame.image.bgr, size)
            for step in range(FRAMES_A_SCENE):
                zoom = cv2.getRotationMatrix2D((size[0] / 2, size[1] / 2), 0, 1 + step / 150)
                image = np.asarray(cv2.warpAffine(whole, zoom, size), np.uint8)
                cv2.imwrite(str(folder / f"images/{number * FRAMES_A_SCENE + step}.jpg"), image)
                video.mux(stream.encode(av.VideoFrame.from_ndarray(image, "bgr24")))
        video.mux(stream.encode(None))
    (folder / "long").mkdir()
    images = sorted((folder / "images").iterdir(), key=lambda path: int(path.stem))
    for number, path in enumerate(islice(cycle(images), 10 * len(images))):
        (folder / f"long/{number}.jpg").symlink_to(path)


def time_command(folder: Path, line: str, package: str = "tsr_perception") -> None:
    command = [sys.executable, "-m", package, *line.split()]
    started, first_s, lines = time.monotonic(), 0.0, 0
    process = subprocess.Popen(
        command, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
    )
    assert process.stdout
    for _ in process.stdout:
        first_s, lines = first_s or time.monotonic() - started, lines + 1
    _, status, usage = os.wait4(process.pid, 0)
    total_s, peak_mb = time.monotonic() - started, usage.ru_maxrss // 1000
    assert status == 0, line
    pace = f", {lines / (total_s - first_s):.0f} frames a second" * (
        lines >= SCENES * FRAMES_A_SCENE
    )
    print(
        f"  {line}: first line {first_s:.2f} s, all {total_s:.1f} s{pace}, {peak_mb} MB",
        flush=True,
    )


def _time_decoding(video: Path) -> None:
    started, frames = time.monotonic(), sum(1 for _ in open_footage(video))
    print(f"  decoding alone: {frames / (time.monotonic() - started):.0f} frames a second")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("footage", type=Path, help="a few pictures to make the inputs of")
    parser.add_argument("--sizes", nargs="+", choices=SIZES, default=list(SIZES))
    parser.add_argument("--long", action="store_true", help="also ten times the length")
    arguments = parser.parse_args()
    outputs = "--video out.mp4 --report out.html"
    lines = ["--help", "run images/0.jpg", "run images/0.jpg --edge local", "run images"]
    lines += ["run drive.mp4", f"run drive.mp4 {outputs}", "record drive.mp4 jpeg --compressed"]
    lines += ["run jpeg", "record drive.mp4 raw", "run raw"]
    lines += [f"run images {outputs}", f"run long {outputs}"] * arguments.long
    for name in arguments.sizes:
        print(name)
        with TemporaryDirectory() as folder, ProcessPoolExecutor(1) as helper:
            # Apart, since a child's peak memory starts from its parent's.
            helper.submit(_make_inputs, arguments.footage, SIZES[name], Path(folder)).result()
            helper.submit(_time_decoding, Path(folder, "drive.mp4")).result()
            for line in lines:
                time_command(Path(folder), line)


if __name__ == "__main__":
    main()
