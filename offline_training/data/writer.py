"""Writes thumbnails as a data set with one folder a class."""

from pathlib import Path

from offline_training.data.thumbnails import Thumbnails
from tsr_perception.inputs.images import write_png


def write_class_folders(thumbnails: Thumbnails, folder: Path) -> list[Path]:
    """Each image's file. Names are kept, since they may say which track an image is from."""
    paths = []
    for class_id in set(thumbnails.ids):
        (folder / thumbnails.labels[class_id]).mkdir(parents=True)
    for row, (class_id, sample) in enumerate(zip(thumbnails.ids, thumbnails.samples, strict=True)):
        path = folder / thumbnails.labels[class_id] / f"{sample.path.stem}.png"
        paths.append(path.with_stem(f"{path.stem}-{row}") if path.exists() else path)
        write_png(paths[-1], thumbnails.images[row])
    return paths
