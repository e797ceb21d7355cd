"""What the launch file makes of its arguments. tests/ros runs it, where `launch` is installed."""

import json
from pathlib import Path

import pytest

from tsr_perception import InputError
from tsr_perception.ros import launch_arguments

DEFAULTS = Path(__file__).parents[2] / "launch/sign_guard.yaml"


def given(**arguments):
    return dict.fromkeys(launch_arguments.ARGUMENTS, "") | arguments


def test_only_the_arguments_that_are_given_override_and_text_stays_text():
    (argument,) = launch_arguments.node_arguments(given(country="NO", bundle="2024", stills="True"))
    sent = json.loads(argument.removeprefix("--overrides="))
    assert sent == {"country": "NO", "bundle": "2024", "stills": True, "autostart": True}
    with pytest.raises(InputError, match="true or false"):
        launch_arguments.node_arguments(given(use_sim_time="ture"))


def test_the_player_feeds_the_node_in_its_namespace():
    arguments = given(bag="/bags/a", ros_namespace="/car/", use_sim_time="1")
    assert launch_arguments.player_arguments(arguments) == [
        *("play", "--node=/car/sign_guard", "--topic=", "--to=/camera/image_raw"),
        *("--clock", "/bags/a"),
    ]
    assert launch_arguments.overrides(arguments)["image_topic"] == "/camera/image_raw"


@pytest.mark.parametrize(
    ("content", "used"),
    [
        ("/**/sign_guard: {ros__parameters: {threads: 1}}", "theirs"),
        ("/car/sign_guard: {ros__parameters: {threads: 1}}", "theirs"),
        ("car: {sign_guard: {ros__parameters: {threads: 1}}}", "theirs"),
        ("/*/sign_guard: {ros__parameters: {threads: 1}}", "theirs"),
        ("/**: {ros__parameters: {threads: 1}}", "theirs"),
        ("/**: {ros__parameters: {use_sim_time: true}}", "ours theirs"),
        ("controller_server: {ros__parameters: {threads: 1}}", "ours"),
        ("/truck/sign_guard: {ros__parameters: {threads: 1}}", "ours"),
        ("[no, parameters]", "ours"),
        ("", "ours"),
    ],
)
def test_a_parameter_file_replaces_ours_only_if_it_is_meant_for_us(tmp_path, content, used):
    files = {"ours": DEFAULTS, "theirs": tmp_path / "params.yaml"}
    files["theirs"].write_text(content)
    arguments = given(params_file=str(files["theirs"]), ros_namespace="/car")
    assert launch_arguments.parameter_files(arguments, DEFAULTS) == [files[x] for x in used.split()]


@pytest.mark.parametrize("content", [None, b"a: [", b"a: \xff", b"&a {b: *a}"])
def test_a_parameter_file_that_cannot_be_read_is_named(tmp_path, content):
    if content:
        (tmp_path / "params.yaml").write_bytes(content)
    with pytest.raises(InputError, match=r"params\.yaml cannot be read"):
        launch_arguments.parameter_files(given(params_file=str(tmp_path / "params.yaml")), DEFAULTS)


@pytest.mark.parametrize(
    ("pushed", "own", "node"),
    [
        ("", "", "/sign_guard"),
        ("", "front", "/front/sign_guard"),
        ("/car", "front", "/car/front/sign_guard"),
        ("/car", "car", "/car/sign_guard"),
        ("/car", "/truck", "/truck/sign_guard"),
    ],
)
def test_a_namespace_goes_inside_a_parents_but_not_twice(pushed, own, node):
    assert launch_arguments.node_name(given(ros_namespace=pushed, namespace=own)) == node


def test_each_node_of_a_launch_has_its_own_cap_file():
    arguments = [
        launch_arguments.build_cap_file_argument(given(namespace=name), "/log")
        for name in ("", "car/front")
    ]
    assert arguments == [
        "--default-cap-file=/log/sign_guard.speed_cap.json",
        "--default-cap-file=/log/car.front.sign_guard.speed_cap.json",
    ]


def test_the_relay_is_off_unless_a_stack_is_named():
    assert launch_arguments.relay_arguments(given(top_speed_kph="9")) == []
    (argument,) = launch_arguments.relay_arguments(given(relay="Nav2", top_speed_kph="9"))
    assert argument == '--overrides={"stack": "nav2", "top_speed_kph": 9.0}'
    with pytest.raises(InputError, match="give a number"):
        launch_arguments.relay_arguments(given(relay="nav2", top_speed_kph="fast"))
