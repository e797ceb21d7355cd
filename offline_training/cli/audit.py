"""`sign-lab audit`: checks a data set for poisoning."""

import json
from argparse import Namespace
from typing import TypedDict

from offline_training.cli.extras import require
from tsr_perception.common.files import check_outputs, json_of, write_text
from tsr_perception.report.page import is_report


class _Facts(TypedDict):
    poisoned: bool
    signals: dict[str, int]
    flagged: list[str]


def audit(arguments: Namespace) -> int:
    require("train")
    check_outputs([(arguments.json, json_of(_Facts)), (arguments.report, is_report)])

    from offline_training.poisoning.audit.report import audit_folder

    result = audit_folder(arguments.dataset)
    if arguments.json:
        write_text(arguments.json, json.dumps(result.facts, indent=1))
    if arguments.report:
        result.write_page(arguments.report)
    print(result.verdict)
    if result.facts["duplicates"] or result.facts["leaks"]:
        duplicates, leaks = (len(result.facts[key]) for key in ("duplicates", "leaks"))
        print(f"{duplicates} groups of duplicates; {leaks} test images are also training images")
    return int(result.findings.is_poisoned)
