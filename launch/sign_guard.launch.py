"""Starts the sign_guard node, its relay if asked, and for a bag a player that waits for the node.

It may be part of a vehicle's launch, so it never stops or alters anything but its own processes.
"""

from collections.abc import Callable
from itertools import count
from pathlib import Path
from typing import Any

from launch import Action, LaunchContext, LaunchDescription
from launch.actions import (
    DeclareLaunchArgument,
    EmitEvent,
    ExecuteProcess,
    GroupAction,
    OpaqueFunction,
)
from launch.events.process import ShutdownProcess
from launch.logging import get_logger, launch_config
from launch_ros.actions import Node
from launch_ros.substitutions import ExecutableInPackage

from tsr_perception.common.errors import InputError
from tsr_perception.ros import launch_arguments
from tsr_perception.ros.main import CANNOT_START
from tsr_perception.ros.transport import large_image_environment

PACKAGE = "tsr_perception"
DEFAULTS = Path(__file__).with_name("sign_guard.yaml")
RESPAWN_DELAY_S = 1.0


def _report_failure(context: LaunchContext, cause: str) -> None:
    """The launch will end with an error. An exception would end it now, with all of a parent's."""
    context.asyncio_loop.call_exception_handler({"message": f"sign_guard: {cause}"})


def _processes(context: LaunchContext) -> list[ExecuteProcess]:
    given, ours = context.launch_configurations, list[ExecuteProcess]()
    try:
        arguments = launch_arguments.node_arguments(given)
        relaying = launch_arguments.relay_arguments(given)
        files = launch_arguments.parameter_files(given, DEFAULTS)
        namespace = launch_arguments.namespace(given)
    except InputError as error:
        _report_failure(context, str(error))
        return []
    if given["params_file"] and files != [Path(given["params_file"]).expanduser()]:
        get_logger(launch_arguments.NODE).warning(
            f"{given['params_file']} sets none of the own parameters of "
            f"{launch_arguments.node_name(given)}, so {DEFAULTS} is used"
        )

    def give_up(cause: str) -> list[Action]:
        _report_failure(context, cause)
        return [EmitEvent(event=ShutdownProcess(process_matcher=ours.__contains__))]

    def create_exit_handler(name: str) -> Callable[[Any, LaunchContext], list[Action]]:
        """The handler stops our processes if the first start fails; later exits are respawned."""
        exit_counter = count()

        def handle_exit(event: Any, _: LaunchContext) -> list[Action]:
            is_fatal = next(exit_counter) == 0 and event.returncode == CANNOT_START
            return give_up(f"the {name} cannot start, for the reason above") if is_fatal else []

        return handle_exit

    def handle_player_exit(event: Any, _: LaunchContext) -> list[Action]:
        has_failed = event.returncode > 0 and not context.is_shutdown
        return give_up("the bag cannot be played, for the reason above") if has_failed else []

    shared = {"additional_env": large_image_environment(), "output": "screen"}
    respawning = {"respawn": True, "respawn_delay": RESPAWN_DELAY_S}
    cap_file_argument = launch_arguments.build_cap_file_argument(given, launch_config.log_dir)
    ours.append(
        Node(
            package=PACKAGE,
            executable="sign_guard",
            name=launch_arguments.NODE,
            namespace=namespace,
            arguments=[*arguments, cap_file_argument],
            parameters=files,
            on_exit=create_exit_handler("node"),
            **respawning,
            **shared,
        )
    )
    if relaying:
        ours.append(
            Node(
                package=PACKAGE,
                executable=launch_arguments.RELAY,
                name=launch_arguments.RELAY,
                namespace=namespace,
                arguments=relaying,
                parameters=launch_arguments.parameter_files(
                    given, DEFAULTS, launch_arguments.RELAY
                ),
                on_exit=create_exit_handler("relay"),
                **respawning,
                **shared,
            )
        )
    if given["bag"]:
        command = [
            ExecutableInPackage("sign-guard", PACKAGE),
            *launch_arguments.player_arguments(given),
        ]
        ours.append(
            ExecuteProcess(cmd=command, name="player", on_exit=handle_player_exit, **shared)
        )
    return ours


def generate_launch_description() -> LaunchDescription:
    declared = (
        DeclareLaunchArgument(name, default_value="", description=description)
        for name, description in launch_arguments.ARGUMENTS.items()
    )
    # The group keeps our defaults from the files that a parent includes after this one.
    return LaunchDescription([GroupAction([*declared, OpaqueFunction(function=_processes)])])
