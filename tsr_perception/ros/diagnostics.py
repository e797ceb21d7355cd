"""The entries of `/diagnostics`."""

from collections.abc import Mapping, Sequence

from diagnostic_msgs.msg import DiagnosticStatus, KeyValue

from tsr_perception.advise.modes import NOMINAL, Advice
from tsr_perception.pipeline import Pipeline
from tsr_perception.ros.feed import CameraFeed
from tsr_perception.ros.perception import Perception
from tsr_perception.status import NO_MAP_LIMIT, Status

LEVELS = {
    "starting": DiagnosticStatus.WARN,
    "nominal": DiagnosticStatus.OK,
    "degraded": DiagnosticStatus.WARN,
    "minimal_risk": DiagnosticStatus.ERROR,
}


def entry(
    name: str, advice: Advice, notes: Sequence[str], facts: Mapping[str, object]
) -> DiagnosticStatus:
    level, values = LEVELS[advice.mode], {**facts, "mode cause": advice.cause}
    return DiagnosticStatus(
        level=DiagnosticStatus.WARN if notes and level == DiagnosticStatus.OK else level,
        name=name,
        message="; ".join(filter(None, [advice.reason, *notes])) or advice.mode,
        hardware_id=str(values.get("image topic", "")),
        values=[KeyValue(key=key, value=str(value)) for key, value in values.items()],
    )


def map_entry(name: str, status: Status, perception: Perception) -> DiagnosticStatus:
    """A missing map or a rejected speed source changes no mode, so it is only a warning."""
    facts: dict[str, object] = {item.setting: item.state for item in perception.measurements}
    facts["map"] = perception.pipeline.settings.map or "none"
    facts["way"] = (status.position and status.position.way) or ""
    notes = [x for x in (status.map_reason, status.speed_warning) if x not in ("", NO_MAP_LIMIT)]
    return entry(name, NOMINAL, notes, facts)


def camera_facts(feed: CameraFeed) -> dict[str, object]:
    timing, age_ms = feed.health.timing, feed.health.timing.median_age_ms
    return {
        "image topic": feed.camera.topic,
        "frames received": feed.health.received,
        "frames rejected": feed.health.rejected,
        "frames dropped": timing.dropped,
        "median latency (ms)": f"{timing.median_latency_ms:.1f}",
        "median frame age (ms)": "unknown" if age_ms is None else f"{age_ms:.1f}",
        "other image topics": feed.other_topics,
    }


def pipeline_facts(pipeline: Pipeline) -> dict[str, object]:
    return {
        "back end": pipeline.backend.description,
        "why this back end": pipeline.backend_reason,
        "bundle": pipeline.bundle.folder,
        "guard": pipeline.weakness or "on",
        "edge": pipeline.settings.edge if pipeline.edge else "off",
    }
