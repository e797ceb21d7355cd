"""The commands and options of `sign-guard`."""

from collections.abc import Sequence
from pathlib import Path

from tsr_perception.cli.program import Commands, Parser, Program
from tsr_perception.edge.server.settings import ServiceSettings
from tsr_perception.settings import (
    EDGE_SETTINGS,
    ENGINE_SETTINGS,
    MODEL_SETTINGS,
    ROTATIONS,
    Settings,
)

HERE = "tsr_perception.cli"


def _footage_options(command: Parser) -> None:
    command.add_argument("input", type=Path, help="an image, a video, a folder of either, a bag")
    command.add_argument("--fps", type=float, help="of images (default: 30), or of raw H.264")
    command.add_argument("--gnss", type=Path, metavar="FILE", help="a track: GPX, NMEA or CSV")
    command.add_argument(
        "--gnss-offset",
        type=float,
        default=0.0,
        metavar="S",
        help="seconds from the first frame to the track's first point (default: 0)",
    )


def _jsonl_option(command: Parser) -> None:
    command.add_argument("--jsonl", default="-", metavar="FILE", help="default: -, which is stdout")


def _edge_commands(edge: Commands) -> None:
    serve = edge.command("serve", f"{HERE}.edge:serve", "give vehicles a second opinion")
    serve.declare(ServiceSettings)
    serve.declare(Settings, ("bundle", "precision", "engine_cache", "device", "threads"))
    serve.declare(Settings, ("save_crops", "save_crops_mb"))

    make = edge.command("certificates", f"{HERE}.edge:certificates", "for mutual TLS")
    make.add_argument("folder", type=Path, help="new, or one that this command made")
    make.add_argument("--hosts", nargs="+", default=[], help="the edge's names and addresses")
    make.add_argument("--vehicles", nargs="+", default=[], help="a name for each vehicle")
    make.add_argument("--days", type=int, default=365, help="how long they hold (default: 365)")


def main(argv: Sequence[str] | None = None) -> int:
    program = Program("sign-guard", "Find, name and follow traffic signs.")

    demo = program.command("demo", f"{HERE}.inference:demo", "render a short drive and run it")
    demo.add_argument("--out", type=Path, default=Path("out/demo"), help="default: out/demo")
    demo.declare(Settings, (*MODEL_SETTINGS, *EDGE_SETTINGS), edge="local")

    run = program.command("run", f"{HERE}.inference:run", "recognise the signs in footage")
    _footage_options(run)
    run.add_argument("--topic", default="", help="a bag's image topic, if it has several")
    run.add_argument("--fix-topic", default="", help="its NavSatFix topic, if it has several")
    run.add_argument("--odometry-topic", default="", help="its Odometry or TwistStamped topic")
    _jsonl_option(run)
    run.add_argument("--video", type=Path, metavar="FILE", help="write an annotated video")
    run.add_argument("--report", type=Path, metavar="FILE", help="write an HTML report")
    run.add_argument(
        "--save-bag", type=Path, metavar="DIR", help="write pictures and results as MCAP"
    )
    run.add_argument(
        "--no-positions", action="store_true", help="leave all coordinates out of the outputs"
    )
    run.add_argument(
        "--rotation",
        type=int,
        choices=ROTATIONS,
        default=0,
        help="degrees clockwise that turn the pictures upright",
    )
    run.declare(Settings)

    classify = program.command("classify", f"{HERE}.inference:classify", "name ready-cut crops")
    classify.add_argument("input", type=Path, help="an image, or a folder of them")
    _jsonl_option(classify)
    classify.declare(Settings, (*MODEL_SETTINGS, *EDGE_SETTINGS))

    record = program.command("record", f"{HERE}.bags:record", "write footage as a rosbag2")
    _footage_options(record)
    record.add_argument("bag", type=Path, help="the new bag's folder")
    record.add_argument("--topic", default="", help="default: /camera/image_raw")
    record.add_argument("--compressed", action="store_true", help="JPEG, in CompressedImage")

    play = program.command("play", f"{HERE}.bags:play", "publish a bag on ROS topics")
    play.add_argument("bag", type=Path)
    play.add_argument("--topic", default="", help="of the image topics, play only these: /a,/b")
    play.add_argument("--to", default="", metavar="TOPIC", help="publish the images here instead")
    play.add_argument("--node", default="", help="wait for this sign_guard node at every frame")
    play.add_argument("--rate", type=float, default=1.0, help="times the recorded pace")
    play.add_argument("--delay", type=float, default=3.0, help="seconds to wait first (default: 3)")
    play.add_argument("--loop", action="store_true", help="play until interrupted")
    play.add_argument("--clock", action="store_true", help="publish /clock, for use_sim_time")

    maps = program.group("map", "make the map that the camera is checked against")
    build = maps.command("build", f"{HERE}.maps:build", "from OpenStreetMap, Lanelet2 and drives")
    build.add_argument(
        "sources", type=Path, nargs="+", metavar="SOURCE", help="each can correct those before it"
    )
    build.add_argument("--out", type=Path, required=True, metavar="MAP")
    build.add_argument(
        "--origin", type=float, nargs=2, metavar=("LAT", "LON"), help="of a local Lanelet2 map"
    )
    build.declare(Settings, ("country",))

    _edge_commands(program.group("edge", "run the edge service, or make its certificates"))

    engines = program.command("engines", f"{HERE}.engines:build", "compile a bundle for this GPU")
    engines.add_argument("action", choices=["build"])
    engines.add_argument(
        "--out", dest="engine_cache", default="", metavar="DIR", help="default: the engine cache"
    )
    engines.declare(Settings, ENGINE_SETTINGS)

    bench = program.command("bench", f"{HERE}.bench:bench", "measure latency by stage")
    bench.add_argument("input", type=Path, nargs="?", help="footage; default: the demo's drive")
    bench.add_argument("--frames", type=int, default=200, help="how many to time (default: 200)")
    bench.add_argument("--size", type=int, nargs=2, metavar=("W", "H"), help="scale the frames")
    bench.add_argument("--json", action="store_true", help="print JSON instead of a table")
    bench.declare(Settings, (*MODEL_SETTINGS, "region"))

    doctor = program.command("doctor", f"{HERE}.doctor:doctor", "show what is in use, and wrong")
    doctor.declare(Settings, (*MODEL_SETTINGS, *EDGE_SETTINGS))
    return program.run(argv)
