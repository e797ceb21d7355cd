"""Reads and writes scenario files, which are YAML."""

from pathlib import Path
from typing import Any

import msgspec
import yaml
from msgspec.structs import replace

from offline_training.simulation.scenario import FORMAT_VERSION, Scenario
from tsr_perception.common.errors import InputError

SHIPPED_DIRECTORY = Path(__file__).parent / "scenarios"
MAX_FILE_BYTES = 1_000_000
SUFFIXES = (".yaml", ".yml")


class _ScenarioLoader(yaml.SafeLoader):
    """Rejects duplicate keys and null values, either of which could drop an expectation."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        keys = set()
        for key, value in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in keys or value.tag.endswith(":null"):
                    problem = (
                        f"{'duplicate' if key.value in keys else 'no value for'} key {key.value}"
                    )
                    raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
                keys.add(key.value)
        return super().construct_mapping(node, deep)


def _parse_yaml(path: Path) -> object:
    with path.open("rb") as file:
        content = file.read(MAX_FILE_BYTES + 1)
    if len(content) > MAX_FILE_BYTES:
        raise InputError(f"{path} is larger than {MAX_FILE_BYTES} bytes")
    try:
        return yaml.load(content, _ScenarioLoader)
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise InputError(f"{path}{line}: invalid YAML: {error.problem}") from error
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        raise InputError(f"{path}: invalid YAML: {str(error).splitlines()[0]}") from error


def read_scenario(path: Path) -> Scenario:
    """Return the file's scenario, with `route.file` resolved against the file's directory."""
    document = _parse_yaml(path)
    if not isinstance(document, dict):
        raise InputError(f"{path} is not a scenario: expected a mapping with road or route")
    if (version := document.get("format", FORMAT_VERSION)) != FORMAT_VERSION:
        raise InputError(f"{path} has format {version!r}; this release reads {FORMAT_VERSION}")
    try:
        scenario = msgspec.convert(document, Scenario)
    except msgspec.ValidationError as error:
        raise InputError(f"{path}: {str(error).replace('`$.', '`')}") from error
    if scenario.route:
        route = replace(scenario.route, file=str(path.parent / scenario.route.file))
        return replace(scenario, route=route)
    return scenario


def format_scenario(scenario: Scenario) -> str:
    document = {"format": FORMAT_VERSION, **msgspec.to_builtins(scenario)}
    return yaml.safe_dump(document, sort_keys=False, default_flow_style=None, width=100)


def list_scenario_files(path: Path) -> list[Path]:
    """Return `path` itself, or the YAML files under it if it is a directory."""
    if not path.is_dir():
        return [path]
    files = (file for file in path.rglob("*") if not file.name.startswith("."))
    if paths := sorted(file for file in files if file.suffix.lower() in SUFFIXES):
        return paths
    raise InputError(f"{path} contains no .yaml or .yml file")
