"""Audits a data set's folder, and reports as JSON and as HTML."""

import logging
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from offline_training.data.dataset import Dataset
from offline_training.data.loading import read_parts
from offline_training.data.thumbnails import MOST_NAMED, own_side, read_thumbnails, subsample
from offline_training.html_report import write_page
from offline_training.poisoning.audit.duplicates import find_duplicates
from offline_training.poisoning.audit.signals import AuditResult, audit
from tsr_perception.common.arrays import Array
from tsr_perception.common.errors import InputError
from tsr_perception.inputs.images import is_image

log = logging.getLogger(__name__)

EXAMPLES, CONFUSIONS = 6, 100


@dataclass(frozen=True)
class Audit:
    root: Path
    training: Dataset
    test: Dataset | None
    findings: AuditResult
    facts: dict[str, Any]  # The JSON.

    @property
    def verdict(self) -> str:
        flagged, images = len(self.facts["flagged"]), self.facts["images"]
        false = len(self.facts["mislabelled"])
        labels = f"; the labels of {false} look false" if false else ""
        if not flagged:
            return f"clean: none of {images} images is flagged{labels}"
        classes = f"{len(self.facts['classes'])} of {len(self.training.labels)} classes"
        return f"poisoned: {flagged} of {images} images are flagged, in {classes}{labels}"

    def _examples(self, rows: Array, count: int) -> list[tuple[str, int]]:
        samples = self.findings.thumbnails.samples
        return [(_name(self.root, samples[row].path), row) for row in subsample(rows, count)]

    def _confusions(self) -> Iterator[tuple[str, str, int, list[tuple[str, int]]]]:
        """The commonest pairs of a given and a likelier class, each with some of its images."""
        thumbnails, found = self.findings.thumbnails, self.findings.labels
        rows = np.flatnonzero(found.is_false)
        given, likely, names = thumbnails.ids[rows], found.likely[rows], thumbnails.labels
        for (a, b), count in Counter(zip(given, likely, strict=True)).most_common(CONFUSIONS):
            examples = self._examples(rows[(given == a) & (likely == b)], EXAMPLES)
            yield names[a], names[b], count, examples

    def write_page(self, path: Path) -> None:
        findings, evidence = self.findings, []
        for class_id, rows in findings.affected.items():
            flags = findings.flags[rows]
            flagged, others = self._examples(rows[flags], EXAMPLES), self._examples(rows[~flags], 2)
            picture = findings.marks[class_id].picture()
            evidence.append((_class(findings, class_id, rows), picture, flagged, others))
        values = {
            "evidence": evidence,
            "confusions": list(self._confusions()),
            "images": findings.thumbnails.images,
        }
        write_page(path, "poisoning/audit/report.html", audit=self, facts=self.facts, **values)


def _name(root: Path, path: Path) -> str:
    return path.relative_to(root).as_posix()


def _signals(findings: AuditResult) -> dict[str, Array]:
    return {**findings.signals, "false labels": findings.labels.is_poison}


def _class(findings: AuditResult, class_id: int, rows: Array) -> dict[str, Any]:
    signals = {name: flags[rows] for name, flags in _signals(findings).items()}
    return {
        "label": findings.thumbnails.labels[class_id],
        "images": len(rows),
        "flagged": int(np.any(list(signals.values()), 0).sum()),
        "signals": [name for name, flags in signals.items() if flags.any()],
    }


def audit_folder(root: Path) -> Audit:
    def names(paths: Iterable[Path]) -> list[str]:
        return [_name(root, path) for path in paths]

    training, test = read_parts(root)
    side = own_side(training)
    thumbnails = read_thumbnails(training, side, with_corners=training.kind == "crops")
    if not len(thumbnails.ids):
        raise InputError(f"{root} has no labelled sign; check its label files")
    duplicates, leaks = find_duplicates(thumbnails, read_thumbnails(test, side) if test else None)
    findings, present = audit(thumbnails), set(thumbnails.ids.tolist())
    listed = {sample.path for data in (training, test) if data for sample in data.samples}
    classes = (_class(findings, *item) for item in thumbnails.classes())
    facts: dict[str, Any] = {
        "poisoned": findings.is_poisoned,
        "images": len(training.samples),
        "signals": {name: int(flags.sum()) for name, flags in _signals(findings).items()},
        "classes": [item for item in classes if item["flagged"]],
        "flagged": names(findings.flagged),
        "mislabelled": names(findings.mislabelled),
        "duplicates": list(map(names, duplicates)),
        "leaks": list(map(names, leaks)),
        "empty_classes": [name for key, name in enumerate(training.labels) if key not in present],
        "unused": names(sorted(set(filter(is_image, root.rglob("*"))) - listed)),
    }
    for key, what in (("empty_classes", "classes with no image"), ("unused", "images left out")):
        if found := facts[key]:
            shown = ", ".join(found[: MOST_NAMED // 4]) + ", ..." * (len(found) > MOST_NAMED // 4)
            log.warning("%s has %d %s: %s", root, len(found), what, shown)
    return Audit(root, training, test, findings, facts)
