"""Lists the files of a data set once, and resolves the image names in its label files."""

import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from urllib.parse import unquote

from offline_training.data.readers.part_names import parse_directory_part, split_words
from offline_training.data.readers.records import Part
from tsr_perception.common.errors import InputError
from tsr_perception.inputs.images import is_image, natural_key

PathKey = tuple[str, ...]  # A relative path's components, in NFC and case-folded.
_MASK_DIRECTORIES = ("segmentationclass", "segmentationobject", "panoptic_")  # VOC's and COCO's.
# Label Studio's prefix for an upload, and its URL for a file in local storage.
_LABEL_STUDIO_PREFIX = re.compile(r"(?:^|(?<=[/\\]))[0-9a-f]{8}(?:-|__)(?=[^/\\]+$)|^.*\?d=")


def list_spellings(name: str) -> list[str]:
    """Return `name`, and the path that it had before a labelling tool imported the image."""
    unquoted = unquote(name)
    return list(dict.fromkeys((name, unquoted, _LABEL_STUDIO_PREFIX.sub("", unquoted))))


def make_key(path: str) -> PathKey:
    """Return the components of a POSIX or Windows `path`, without `.` and `..`."""
    text = unicodedata.normalize("NFC", path.strip().replace("\\", "/")).casefold()
    return tuple(name for name in text.split("/") if name.strip("."))


def _strip_suffix(key: PathKey) -> PathKey:
    return (*key[:-1], os.path.splitext(key[-1])[0])


def make_image_key(name: str) -> PathKey:
    """Return the key of `name`, without its extension if that is an image's."""
    key = make_key(name)
    return _strip_suffix(key) if key and is_image(Path(key[-1])) else key


def _walk(directory: Path, ancestors: frozenset[Path] = frozenset()) -> Iterator[Path]:
    """Yield visible files in natural order. Follows symbolic links, except those that loop."""
    if (target := directory.resolve()) in ancestors:
        return
    with os.scandir(directory) as entries:
        visible = [entry for entry in entries if not entry.name.startswith((".", "__MACOSX"))]
    yield from sorted((Path(entry) for entry in visible if not entry.is_dir()), key=natural_key)
    for child in sorted((Path(entry) for entry in visible if entry.is_dir()), key=natural_key):
        yield from _walk(child, ancestors | {target})


class FileIndex:
    def __init__(self, root: Path) -> None:
        self.root = root
        depth = len(root.parts)
        self.keys = {path: make_key("/".join(path.parts[depth:])) for path in _walk(root)}
        self.images = [
            path
            for path, key in self.keys.items()
            if is_image(path) and not any(name.startswith(_MASK_DIRECTORIES) for name in key[:-1])
        ]
        self._images_by_stem = defaultdict[str, list[Path]](list)
        for path in self.images:
            self._images_by_stem[_strip_suffix(self.keys[path])[-1]].append(path)
        self._lookup_tables: dict[str, dict[tuple[PathKey, PathKey], list[Path]]] = {}

    def list_files(self, *suffixes: str) -> list[Path]:
        return [
            path for path, key in self.keys.items() if key[-1].endswith(suffixes) and path.is_file()
        ]

    def get_relative_name(self, path: Path) -> str:
        return "/".join(path.parts[len(self.root.parts) :])

    def get_part(self, path: Path) -> Part:
        """Return the part that the directory of `path` names."""
        return parse_directory_part(path.parts[len(self.root.parts) : -1])

    def _get_lookup_table(self, stem: str) -> dict[tuple[PathKey, PathKey], list[Path]]:
        """Return the images called `stem`, by each prefix and each suffix of their directory."""
        if stem not in self._lookup_tables:
            table = self._lookup_tables[stem] = defaultdict(list)
            for path in self._images_by_stem[stem]:
                directory = self.keys[path][:-1]
                for end in range(len(directory) + 1):
                    for start in range(len(directory) + 1):
                        table[directory[:end], directory[start:]].append(path)
        return self._lookup_tables[stem]

    def _list_candidates(self, name: PathKey, label_file: Path) -> Sequence[Path]:
        """Return the images nearest to `label_file` whose paths end most like `name`."""
        stem = name[-1] if name[-1] in self._images_by_stem else ""
        if (bare_stem := _strip_suffix(name)[-1]) in self._images_by_stem:
            stem = bare_stem if not stem or is_image(Path(name[-1])) else stem
        if len(images := self._images_by_stem.get(stem, ())) < 2:
            return images
        table, label_directory = self._get_lookup_table(stem), self.keys[label_file][:-1]
        for directory in (label_directory + name[:-1], name[:-1]):
            paths = table.get((directory, directory), ())
            if (directory or not label_directory) and (
                exact := [path for path in paths if self.keys[path][:-1] == directory]
            ):
                return exact
        return next(
            matches
            for end in reversed(range(len(label_directory) + 1))
            for start in range(len(name))
            if (matches := table.get((label_directory[:end], name[start:-1])))
        )

    def find_image(self, names: Sequence[str], label_file: Path, part: Part = "") -> Path | None:
        """Return the image that `label_file` means by the first of `names` that exists.

        A name may be a path of another machine, or have an outdated or no extension. `part` breaks
        ties. Raises `InputError` if several images match equally well.
        """
        for name in names:
            if not (key := make_key(name)):
                continue
            candidates = [
                path
                for path in self._list_candidates(key, label_file)
                if not self._is_in_other_part(path, key, label_file)
            ]
            if len(candidates) > 1:
                return self._break_tie(candidates, name, label_file, part)
            if candidates:
                return candidates[0]
        return None

    def _is_in_other_part(self, path: Path, name: PathKey, label_file: Path) -> bool:
        """Return whether `path` is a namesake, as `test/1.jpg` is for a label file in `train/`."""
        parts = {self.get_part(path), self.get_part(label_file)}
        is_different = len(parts) == 2 and not parts & {"", "trainval"}
        return is_different and parse_directory_part(name[:-1]) != self.get_part(path)

    def _break_tie(self, paths: Sequence[Path], name: str, label_file: Path, part: Part) -> Path:
        label_words = set(split_words(self.get_relative_name(label_file)))
        key = make_key(name)

        def score(path: Path) -> tuple[bool, int, bool, bool]:
            words = split_words("/".join(self.keys[path][:-1]))
            return (
                self.get_part(path) == (part or self.get_part(label_file)) != "",
                len(label_words.intersection(words)),
                self.keys[path][-1] == key[-1],
                name.endswith(path.name),
            )

        *_, second, best = sorted(paths, key=score)
        if score(second) != score(best) or (best.exists() and best.samefile(second)):
            return best
        raise InputError(
            f"{label_file}: {name} may be {second} or {best}; give its path, or remove one image"
        )
