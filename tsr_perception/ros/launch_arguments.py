"""Turns launch arguments into the node's and player's, without importing `launch`."""

import json
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import yaml

from tsr_perception.common.errors import InputError
from tsr_perception.settings import DEFAULT_TOPIC

NODE, RELAY = "sign_guard", "sign_guard_relay"
# Left empty, each of these keeps the parameter file's value.
OVERRIDES = {
    "image_topic": (str, "each camera's topic, as /a or /a,/b; with bag:=, the bag's"),
    "optional_cameras": (str, "those of image_topic whose faults change no mode"),
    "rotation": (str, "degrees clockwise that turn the pictures upright: 0, 90, 180 or 270"),
    "bundle": (str, "folder of the models to use"),
    "device": (str, "auto, cpu or cuda"),
    "country": (str, "whose law gives the limits that no sign shows; only DE is known"),
    "map": (str, "a file from `sign-guard map build`"),
    "fix_topic": (str, "NavSatFix; with a map, the only such topic if empty"),
    "odometry_topic": (str, "Odometry or a stamped Twist; with a map, found by type if empty"),
    "edge": (str, "off, local or HOST:PORT"),
    "link": (str, "to simulate: 5g, 4g, 3g, none or a trace file"),
    "certificates": (str, "this vehicle's folder, for a remote edge"),
    "stills": (bool, "true if the frames are unrelated pictures"),
    "use_sim_time": (bool, "follow /clock; with bag:=, the bag's clock"),
    "auto_activate": (bool, "false to wait for a lifecycle manager"),
}
ARGUMENTS = {
    **{name: description for name, (_, description) in OVERRIDES.items()},
    "bag": "a bag to replay, whole",
    "namespace": "for our nodes and their topics",
    "relay": "autoware or nav2, to send that stack the speed that it may drive at",
    "top_speed_kph": "the vehicle's own, and for nav2 its controller's; nav2 needs it",
    "params_file": "your copy of sign_guard.yaml",
}
TRUTHS = {"true": True, "1": True, "false": False, "0": False}


def _truth(name: str, text: str) -> bool:
    if text.lower() not in TRUTHS:
        raise InputError(f"{name} is {text!r}; give true or false")
    return TRUTHS[text.lower()]


def namespace(given: Mapping[str, str]) -> str:
    """Absolute. A parent often pushes its own `namespace` argument, which we are handed too."""
    pushed, own = (
        list(filter(None, given.get(name, "").split("/")))
        for name in ("ros_namespace", "namespace")
    )
    is_inside = not given["namespace"].startswith("/") or not own
    parts = pushed if own and pushed[-len(own) :] == own else pushed * is_inside + own
    if not all(re.fullmatch(r"[A-Za-z_]\w*", part, re.ASCII) for part in own):
        raise InputError(f"namespace is {given['namespace']!r}; give one like front or /car/front")
    return "/" + "/".join(parts)


def node_name(given: Mapping[str, str], node: str = NODE) -> str:
    return f"{namespace(given).rstrip('/')}/{node}"


def overrides(given: Mapping[str, str]) -> dict[str, object]:
    values: dict[str, object] = {
        name: _truth(name, given[name]) if kind is bool else given[name]
        for name, (kind, _) in OVERRIDES.items()
        if given[name]
    }
    if given["bag"]:
        values.setdefault("image_topic", DEFAULT_TOPIC)
    # Not by the parameter's name: Nav2's parents have an `autostart`, which means their manager's.
    return {"autostart": values.pop("auto_activate", True), **values}


def relay_arguments(given: Mapping[str, str]) -> list[str]:
    """Empty if there is to be no relay."""
    if given["relay"].lower() in ("", "off", "false"):
        return []
    values = {"stack": given["relay"].lower()} | {
        name: value for name, value in overrides(given).items() if name == "use_sim_time"
    }
    if text := given["top_speed_kph"]:
        try:
            values["top_speed_kph"] = float(text)
        except ValueError as error:
            raise InputError(f"top_speed_kph is {text!r}; give a number") from error
    return [f"--overrides={json.dumps(values)}"]


def node_arguments(given: Mapping[str, str]) -> list[str]:
    """Not as parameters: ROS ranks those by where their node's pattern first appears, so that a
    parent's `SetParameter` would put ours behind the file's."""
    return [f"--overrides={json.dumps(overrides(given))}"]


def build_cap_file_argument(given: Mapping[str, str], launch_directory: str) -> str:
    """`launch_directory` is unique to one launch, so only a respawned node finds this file."""
    name = node_name(given).strip("/").replace("/", ".")
    return f"--default-cap-file={Path(launch_directory, name + '.speed_cap.json')}"


def player_arguments(given: Mapping[str, str]) -> list[str]:
    values, bag = overrides(given), Path(given["bag"]).expanduser().absolute()
    topics = [f"--topic={given['image_topic']}", f"--to={values['image_topic']}"]
    clock = ["--clock"] if values.get("use_sim_time") else []
    return ["play", f"--node={node_name(given)}", *topics, *clock, str(bag)]


def _sections(tree: Any, node: str, path: str = "") -> Iterator[dict[str, Any]]:
    """The parts of a parameter file that apply to `node`."""
    for key, branch in tree.items() if isinstance(tree, dict) else ():
        if key != "ros__parameters":
            yield from _sections(branch, node, f"{path}/{str(key).strip('/')}")
            continue
        pattern = re.escape(path).replace(r"/\*\*", r"(/\w+)*").replace(r"/\*", r"/\w+")
        if isinstance(branch, dict) and re.fullmatch(pattern, node):
            yield branch


def _names_set(file: Path, node: str) -> set[str]:
    try:
        tree = yaml.safe_load(file.read_bytes())
        return {name for section in _sections(tree, node) for name in section}
    except (OSError, yaml.YAMLError, RecursionError) as error:
        raise InputError(f"params_file {file} cannot be read: {error}") from error


def parameter_files(given: Mapping[str, str], defaults: Path, name: str = NODE) -> list[Path]:
    """Launch arguments are global, so `params_file` may be a parent's, meant for other nodes.

    It takes the place of `defaults` only if it sets one of our own parameters for our node.
    """
    if not given["params_file"]:
        return [defaults]
    file, node = Path(given["params_file"]).expanduser(), node_name(given, name)
    names = _names_set(file, node)
    if names & _names_set(defaults, node):
        return [file]
    return [defaults, file] if names else [defaults]
