"""Renders a run's summary as one self-contained HTML file."""

import base64
from pathlib import Path

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined, Template

from tsr_perception.common.arrays import Image
from tsr_perception.common.files import head
from tsr_perception.inputs.images import encode_jpeg
from tsr_perception.report.overlay import VERDICT_COLOURS
from tsr_perception.report.summary import Summary
from tsr_perception.report.timeline import clock, timeline
from tsr_perception.roadmap.storage import RoadMap

CHART_COLUMNS = 500
GENERATOR = '<meta name="generator" content="Sign Guard">'


def is_report(path: Path) -> bool:
    return GENERATOR.encode() in head(path).partition(b"<title>")[0]


def data_url(image: Image) -> str:
    return "data:image/jpeg;base64," + base64.b64encode(encode_jpeg(image)).decode()


def template(package: str, name: str) -> Template:
    pages = Environment(
        loader=PackageLoader(package, ""),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
    )
    pages.filters["data_url"] = data_url
    pages.filters["base64"] = lambda data: base64.b64encode(data).decode()
    pages.globals["generator"] = GENERATOR
    return pages.get_template(name)


def render(summary: Summary, title: str, backend: str, roadmap: RoadMap | None = None) -> str:
    latencies = np.array(summary.latencies_ms)
    columns = np.array_split(latencies, min(CHART_COLUMNS, len(latencies)))
    return template(__package__, "report.html").render(
        title=title,
        backend=backend,
        summary=summary,
        credits=roadmap.credits() if roadmap else [],
        route=summary.route.make_drawing(roadmap),
        chart=timeline(summary.limits, summary.caps, summary.modes, summary.seconds),
        clock=clock,
        colours={name: f"rgb{bgr[::-1]}" for name, bgr in VERDICT_COLOURS.items()},
        median_ms=np.median(latencies),
        p99_ms=np.percentile(latencies, 99),
        slowest_ms=[round(float(column.max()), 2) for column in columns],
    )
