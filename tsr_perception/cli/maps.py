"""`sign-guard map build`: makes a map."""

import sys
from argparse import Namespace
from contextlib import closing

from tsr_perception.inputs.measurements import Fix
from tsr_perception.roadmap.build import build_map
from tsr_perception.roadmap.storage import open_map


def build(arguments: Namespace) -> None:
    origin = Fix(0, *arguments.origin).point if arguments.origin else None
    build_map(arguments.sources, arguments.out, origin, arguments.country)
    with closing(open_map(arguments.out)) as roadmap:
        counts = f"{roadmap.count('ways')} ways and {roadmap.count('signs')} signs"
        credits = "; ".join(roadmap.credits())
    print(f"wrote {arguments.out}, with {counts}. Its data: {credits}", file=sys.stderr)
