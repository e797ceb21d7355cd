"""Recognises the training, validation and test parts in the names of files and directories."""

import re
from functools import cache

from offline_training.data.readers.records import Part

_SUFFIX = "(?:data)?(?:set|split|data|images|imgs|labels|list)?"
_PART_PATTERNS: dict[Part, re.Pattern[str]] = {
    "train": re.compile(f"(?:mini)?train(?:ing)?{_SUFFIX}"),
    "val": re.compile(f"(?:mini)?(?:val|valid|validate|validation){_SUFFIX}"),
    "test": re.compile(f"(?:test|tests|testing|testdev|eval|evaluation|holdout|heldout){_SUFFIX}"),
    "trainval": re.compile(f"trainval(?:id)?{_SUFFIX}"),
}


def split_words(name: str) -> list[str]:
    """Return the runs of letters in lower case, split also at camel case."""
    return [word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)]


@cache
def parse_part(name: str) -> Part:
    """Return the part that a word of `name` gives; "" for none, and for `train_test_split`."""
    words = split_words(name)
    parts = {part for part, regex in _PART_PATTERNS.items() if any(map(regex.fullmatch, words))}
    if len(parts) == 1:
        return parts.pop()
    return "trainval" if parts and "test" not in parts else ""


def parse_exact_part(name: str) -> Part:
    """Like `parse_part`, but `name` may hold no other word: `Val2017`, not `test_drive`."""
    letters = "".join(split_words(name))
    return next((part for part, regex in _PART_PATTERNS.items() if regex.fullmatch(letters)), "")


@cache
def parse_directory_part(directory: tuple[str, ...]) -> Part:
    """Return the part that a path's components give. Exact names win, and then inner ones."""
    for parse in (parse_exact_part, parse_part):
        for name in reversed(directory):
            if part := parse(name):
                return part
    return ""
