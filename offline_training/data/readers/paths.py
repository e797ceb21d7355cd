"""Finding a data set's files whatever their letter case or image ending."""

from pathlib import Path

from tsr_perception.common.errors import InputError
from tsr_perception.inputs.images import list_images, natural_key


def find(folder: Path, *names: str) -> Path | None:
    """The first of `names` (relative paths) that exists under `folder`, ignoring case."""
    for name in names:
        path: Path | None = folder
        for part in name.lower().split("/"):
            children = path.iterdir() if path and path.is_dir() else ()
            path = next((child for child in children if child.name.lower() == part), None)
        if path:
            return path
    return None


def subfolders(folder: Path) -> list[Path]:
    found = (path for path in folder.iterdir() if path.is_dir() and not path.name.startswith("."))
    return sorted(found, key=natural_key)


class ImageFinder:
    """Resolves the image names in label files, which often keep an older ending."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._folders: dict[str, dict[str, Path]] = {}

    def __call__(self, name: str, where: str) -> Path:
        parent, _, file_name = name.replace("\\", "/").rpartition("/")
        if parent not in self._folders:
            folder = find(self._root, parent) if parent else self._root
            images = list_images(folder) if folder and folder.is_dir() else []
            self._folders[parent] = {path.stem.lower(): path for path in images}
            self._folders[parent].update({path.name: path for path in images})
        known = self._folders[parent]
        path = known.get(file_name) or known.get(Path(file_name).stem.lower())
        if path is None:
            raise InputError(f"{where}: there is no image {name} in {self._root}")
        return path
