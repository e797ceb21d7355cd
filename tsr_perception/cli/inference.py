"""`sign-guard run`, `classify` and `demo`: runs the pipeline on files."""

import sys
from argparse import Namespace
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from itertools import chain, tee
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from tsr_perception.cli import outputs
from tsr_perception.cli.program import given
from tsr_perception.common.errors import InputError
from tsr_perception.common.files import atomic_output, check_outputs
from tsr_perception.common.progress import progress_bar
from tsr_perception.inputs.footage import open_footage
from tsr_perception.inputs.frames import Footage, Frame
from tsr_perception.inputs.measurements import Measurement
from tsr_perception.inputs.pacing import in_real_time
from tsr_perception.inputs.video.writer import DRAWN, VideoWriter, video_of
from tsr_perception.pipeline import Pipeline
from tsr_perception.report.summary import Summary
from tsr_perception.settings import DEFAULT_FPS, Settings, checked


class _Outputs(NamedTuple):
    jsonl: str
    video: Path | None = None
    report: Path | None = None
    bag: Path | None = None


def _feed_measurements(pipeline: Pipeline, items: Iterable[Frame | Measurement]) -> Iterator[Frame]:
    """Give the measurements among `items` to `pipeline`, and yield the frames."""
    for item in items:
        if isinstance(item, Frame):
            yield item
        else:
            pipeline.observe(item)


@contextmanager
def _open_frames(
    pipeline: Pipeline, footage: Footage, paths: _Outputs
) -> Iterator[Iterator[Frame]]:
    """Yield the frames, once the first has been read and `paths` are known to be safe to write."""
    shares_terminal = paths.jsonl == "-" and sys.stdout.isatty()
    with closing(outputs.with_progress(footage, quiet=shares_terminal)) as items:
        frames = _feed_measurements(pipeline, items)
        first_frame = next(frames)
        map_files = [pipeline.roadmap.path] if pipeline.roadmap else []
        outputs.check_paths([*footage.files, *map_files], *paths)
        yield chain([first_frame], frames)


def _process_footage(
    pipeline: Pipeline,
    footage: Footage,
    paths: _Outputs,
    extra_sinks: Sequence[outputs.Sink] = (),
    omit_positions: bool = False,
) -> None:
    sinks, frame_count = list(extra_sinks), 0
    interruption: BaseException | None = None
    with ExitStack() as stack:
        frames = stack.enter_context(_open_frames(pipeline, footage, paths))
        write_line = stack.enter_context(outputs.open_lines(paths.jsonl))
        if paths.bag:  # First, since it refuses an existing directory, which the others may create.
            sinks.append(stack.enter_context(outputs.open_bag(paths.bag)))
        if paths.video:
            sinks.append(stack.enter_context(outputs.open_video(paths.video, footage.fps)))
        if paths.report:
            title, backend = footage.path.resolve().name, pipeline.backend.description
            report = outputs.open_report(paths.report, title, backend, pipeline.roadmap)
            sinks.append(stack.enter_context(report))
        try:
            is_live = pipeline.edge and not pipeline.settings.stills
            for frame in in_real_time(frames) if is_live else frames:
                result = pipeline.process(frame.image, frame.stamp, frame.source)
                result = replace(result, frame=frame.number)
                if omit_positions:
                    result = replace(result, position=None, disagreements=[])
                write_line(result.to_json())
                for sink in sinks:
                    sink(frame.image, result)
                frame_count += 1
        except (KeyboardInterrupt, InputError, BrokenPipeError) as error:
            if not frame_count:
                raise
            interruption = error  # The other outputs are still finished, up to this frame.
    is_pipe_closed = isinstance(interruption, BrokenPipeError)
    if isinstance(interruption, KeyboardInterrupt) or (is_pipe_closed and sinks):
        print(f"interrupted after {frame_count} frames; the outputs end there", file=sys.stderr)
    if interruption and not isinstance(interruption, KeyboardInterrupt):
        raise interruption


def run(arguments: Namespace) -> None:
    names = ("fps", "topic", "fix_topic", "odometry_topic", "gnss", "gnss_offset", "rotation")
    footage = open_footage(arguments.input, **{name: getattr(arguments, name) for name in names})
    if arguments.map and not footage.has_fixes:
        raise InputError(f"--map needs positions, and {footage.path} gives none; give --gnss")
    if arguments.no_positions and arguments.save_crops and footage.has_fixes:
        raise InputError("--save-crops stores each crop's position; drop it or --no-positions")
    settings = given(Settings, arguments)
    settings["stills"] |= footage.count == 1  # A lone image would stay pending for ever.
    paths = _Outputs(arguments.jsonl, arguments.video, arguments.report, arguments.save_bag)
    with Pipeline(**settings) as pipeline:
        _process_footage(pipeline, footage, paths, omit_positions=arguments.no_positions)


def classify(arguments: Namespace) -> None:
    footage = open_footage(arguments.input)
    with (
        Pipeline(**given(Settings, arguments)) as pipeline,
        _open_frames(pipeline, footage, _Outputs(arguments.jsonl)) as frames,
        outputs.open_lines(arguments.jsonl) as write_line,
    ):
        source_frames, input_frames = tee(frames)
        results = pipeline.classify(frame.image.bgr for frame in input_frames)
        for result, frame in zip(results, source_frames, strict=True):
            write_line(replace(result, source=frame.source).to_json())


def demo(arguments: Namespace) -> None:
    from tsr_perception.roadmap import demo as road
    from tsr_perception.synthetic.demo_drive import FRAMES, render_drive

    settings = given(Settings, arguments)
    checked(Settings, settings)
    names = ("drive.mp4", "results.jsonl", "annotated.mp4", "report.html")
    drive, jsonl, video, report = (arguments.out / name for name in names)
    track, roadmap = arguments.out / "drive.csv", arguments.out / "map.db"
    check_outputs(
        [(drive, video_of(DRAWN)), (track, road.is_demo_track), (roadmap, road.is_demo_map)]
    )
    outputs.check_paths([drive, track, roadmap], str(jsonl), video, report)
    road.write_track(track)
    road.write_map(roadmap)
    with atomic_output(drive) as draft, closing(VideoWriter(draft, DEFAULT_FPS, DRAWN)) as writer:
        for image in progress_bar(render_drive(), "rendering", FRAMES, unit="frame", delay=2):
            writer.write(image)
    summary = Summary()
    # Only now, since a link's trace starts with it.
    with Pipeline(**settings, map=roadmap) as pipeline:
        paths = _Outputs(str(jsonl), video, report)
        _process_footage(pipeline, open_footage(drive, gnss=track), paths, [summary.add])
    for item in summary.sightings.values():
        label = "(none that it knows)" if item.sign.verdict == "unknown" else item.sign.label
        why = f": {item.sign.reason}" if item.sign.verdict == "suspect" else ""
        print(f"frame {item.first_frame:3}  {item.sign.verdict:8} {label}{why}")
    for frame, _, found in summary.route.disagreements:
        print(f"frame {frame:3}  {found}")
    print(f"wrote {video}, {report} and {jsonl}", file=sys.stderr)
