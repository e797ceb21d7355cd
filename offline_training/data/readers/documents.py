"""Parses the JSON, XML and list files in a data set, some of which are not label files."""

import json
from collections.abc import Iterator
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from offline_training.data.readers.file_index import FileIndex
from offline_training.data.readers.records import warn_about
from tsr_perception.common import tables
from tsr_perception.common.errors import InputError


def read_lines(path: Path) -> list[str]:
    """Return the non-empty lines, stripped."""
    return list(filter(None, map(str.strip, tables.read_text(path).splitlines())))


def _read_bytes(path: Path) -> bytes:
    tables.check_size(path)
    return path.read_bytes()


def _mentions(content: bytes, *keywords: bytes) -> bool:
    """Return whether a file that does not parse was meant as a label file."""
    ascii_content = content.replace(b"\0", b"")
    return any(keyword in ascii_content for keyword in keywords)


def iter_json(index: FileIndex) -> Iterator[tuple[Path, object]]:
    unparsed = []
    for path in index.list_files(".json"):
        content = _read_bytes(path)
        try:
            yield path, json.loads(content)
        except (ValueError, RecursionError) as error:
            if _mentions(content, b'"images"', b'"annotations"', b'"categories"'):
                raise InputError(f"{path} is not readable as COCO ({error})") from error
            unparsed.append(index.get_relative_name(path))
    warn_about(index.root, "files that are not valid JSON, which are left out", unparsed)


def iter_xml(index: FileIndex) -> Iterator[tuple[Path, Element]]:
    unparsed = []
    for path in index.list_files(".xml"):
        content = _read_bytes(path)
        try:
            yield path, ElementTree.fromstring(content)
        except (ElementTree.ParseError, LookupError, ValueError) as error:
            if _mentions(content, b"<annotation"):
                raise InputError(
                    f"{path} is damaged, or is not in the encoding that it declares ({error})"
                ) from error
            unparsed.append(index.get_relative_name(path))
    warn_about(index.root, "files that are not valid XML, which are left out", unparsed)
