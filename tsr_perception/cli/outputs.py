"""The commands' outputs: progress bars, JSON lines, annotated video and the report."""

from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import cache
from io import FileIO
from pathlib import Path
from typing import TypedDict

from tsr_perception.common.errors import InputError
from tsr_perception.common.files import (
    atomic_output,
    check_outputs,
    check_parents,
    has_form,
    head,
    name_write_errors,
)
from tsr_perception.common.prefetch import prefetched
from tsr_perception.common.progress import progress_bar
from tsr_perception.inputs.encodings import RawFrame
from tsr_perception.inputs.frames import Footage, Frame
from tsr_perception.inputs.measurements import Measurement
from tsr_perception.inputs.video.writer import ANNOTATED, VideoWriter, video_of
from tsr_perception.report.overlay import annotate
from tsr_perception.report.page import is_report, render
from tsr_perception.report.summary import Summary
from tsr_perception.results import FrameResult
from tsr_perception.roadmap.storage import RoadMap

Sink = Callable[[RawFrame, FrameResult], None]


class _FrameLine(TypedDict):
    source: str
    latency_ms: float
    mode_reason: str
    signs: list[object]


class _CropLine(TypedDict):
    source: str
    class_id: int
    verdict: str
    svd_agreement: float | None


def _is_results(path: Path) -> bool:
    line = head(path).partition(b"\n")[0]
    return has_form(line, _FrameLine) or has_form(line, _CropLine)


def check_paths(
    inputs: Sequence[Path],
    jsonl: str,
    video: Path | None = None,
    report: Path | None = None,
    bag: Path | None = None,
) -> None:
    """Raise if an output would overwrite an input, a user's file or another output."""
    results = None if jsonl == "-" else Path(jsonl)
    outputs = (results, _is_results), (video, video_of(ANNOTATED)), (report, is_report)
    check_outputs(outputs, inputs)
    if bag:
        files = [path for path, _ in outputs if path]
        check_parents(files, [bag])
        for path in files:
            is_bag_file = path.name == "metadata.yaml" or path.suffix in (".mcap", ".db3")
            if is_bag_file and path.resolve().parent == bag.resolve():
                raise InputError(f"{path} is named like a file of the bag; choose another name")


def with_progress(
    footage: Footage, quiet: bool = False
) -> Generator[Frame | Measurement, None, None]:
    """Yield the footage's items. Close the generator, to stop its reader thread."""
    with progress_bar(total=footage.count, unit="frame", delay=2, disable=quiet or None) as bar:
        for item in prefetched(footage.with_measurements()):
            yield item
            bar.update(isinstance(item, Frame))


def _append_line(file: FileIO, line: str) -> None:
    """Write all of `line`. After an error, a regular file ends with the previous line."""
    data, written_count = f"{line}\n".encode(), 0
    try:
        while written_count < len(data):
            written_count += file.write(data[written_count:])
    except OSError:
        with suppress(OSError):  # A pipe or a device cannot be truncated.
            file.truncate(file.tell() - written_count)
        raise


@contextmanager
def open_lines(target: str) -> Iterator[Callable[[str], None]]:
    """The file is opened at the first line, so that bad input leaves an older one alone."""
    with ExitStack() as stack:

        @cache
        def get_file() -> FileIO:
            Path(target).parent.mkdir(parents=True, exist_ok=True)
            return stack.enter_context(FileIO(target, "w"))

        def write_line(line: str) -> None:
            with name_write_errors("standard output" if target == "-" else target):
                if target == "-":
                    print(line, flush=True)
                else:
                    _append_line(get_file(), line)

        yield write_line


@contextmanager
def open_video(path: Path, fps: float) -> Iterator[Sink]:
    with atomic_output(path) as draft, closing(VideoWriter(draft, fps, ANNOTATED)) as writer:

        @name_write_errors(path, str(draft.parent))
        def write_frame(frame: RawFrame, result: FrameResult) -> None:
            writer.write(annotate(frame, result), result.stamp)

        yield write_frame


@contextmanager
def open_bag(path: Path) -> Iterator[Sink]:
    from tsr_perception.topics.result_bag import result_bag

    with result_bag(path) as bag:
        yield name_write_errors(path)(bag.add)


@contextmanager
def open_report(path: Path, title: str, backend: str, roadmap: RoadMap | None) -> Iterator[Sink]:
    summary = Summary()
    with atomic_output(path) as draft:
        yield summary.add
        page = render(summary, title, backend, roadmap)
        draft.write_text(page, encoding="utf-8", errors="replace")
