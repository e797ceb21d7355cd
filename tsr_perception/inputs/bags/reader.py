"""Reads a bag's topics and messages from its sqlite3 or mcap files.

Opened by its folder, `rosbags` can return no messages at all and say nothing, when the metadata's
QoS differs from the storage's. So the metadata serves only to list the files and check the count.
"""

import logging
import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cache
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import yaml
from rosbags.rosbag2 import Reader
from rosbags.typesys import Stores, get_typestore
from rosbags.typesys.store import Typestore

from tsr_perception.common.errors import InputError
from tsr_perception.inputs.bags import decompression
from tsr_perception.inputs.images import natural_key
from tsr_perception.inputs.measurements import choose_topics
from tsr_perception.inputs.messages import IMAGE_TYPES
from tsr_perception.settings import DEFAULT_TOPIC

log = logging.getLogger(__name__)


class Record(NamedTuple):
    topic: str
    time_ns: int
    data: bytes


@cache
def typestore() -> Typestore:
    return get_typestore(Stores.ROS2_HUMBLE)


def is_plain(name: str) -> bool:
    """rosbags puts a path into an SQLite URI unescaped, so `run#2/a.db3` would mean `run`."""
    return not re.search(r"[#?%\udc80-\udcff]", name)


@contextmanager
def plainly_named(path: Path) -> Iterator[Path]:
    """`path`, or a link to it where rosbags would misread its name."""
    if is_plain(str(path)):
        yield path
        return
    with TemporaryDirectory() as folder:
        link = Path(folder, "link" + ("" if path.is_dir() else path.suffix))
        link.symlink_to(path.resolve(strict=True))
        yield link


class Bag:
    def __init__(self, path: Path, storage_files: list[Path]) -> None:
        self.path = path
        self.files = storage_files
        self.types: dict[str, str] = {}
        self.counts: Counter[str] = Counter()
        self.duration_s = 0.0
        self._compressed_messages = False
        with self._reading():
            promised = self._read_metadata() if path.is_dir() else {}
            for reader in self._readers():
                self.duration_s += reader.duration / 1e9
                for connection in reader.connections:
                    self.types[connection.topic] = connection.msgtype
                    self.counts[connection.topic] += connection.msgcount
        for topic, count in promised.items():
            if self.counts[topic] < count:
                raise InputError(
                    f"{path} holds {self.counts[topic]} of the {count} messages on {topic} that "
                    "metadata.yaml lists; copy it again, or run `ros2 bag reindex`"
                )

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            raise InputError(f"{self.path}: {error}") from error
        except Exception as error:  # A damaged file surfaces in any of four libraries.
            cause = " ".join(str(error).split()) or type(error).__name__
            raise InputError(
                f"{self.path} is not a readable bag ({cause}); copy it again, or repair it "
                "with `mcap recover` or `ros2 bag reindex`"
            ) from error

    def _read_metadata(self) -> dict[str, int]:
        path = self.path / "metadata.yaml"
        if not path.exists():
            return {}
        metadata = yaml.safe_load(path.read_bytes())["rosbag2_bagfile_information"]
        self.files = [self.path / Path(name).name for name in metadata["relative_file_paths"]]
        self._compressed_messages = metadata.get("compression_mode") in ("message", "MESSAGE")
        topics = metadata["topics_with_message_count"]
        return {entry["topic_metadata"]["name"]: int(entry["message_count"]) for entry in topics}

    def _readers(self) -> Iterator[Reader]:
        for path in sorted(self.files, key=natural_key):
            with ExitStack() as stack:
                plain = stack.enter_context(plainly_named(path))
                if path.suffix == ".zstd":
                    folder = stack.enter_context(TemporaryDirectory())
                    plain = Path(folder, f"storage{Path(path.stem).suffix}")
                    decompression.decompress_file(path, plain)
                reader = stack.enter_context(Reader(plain))
                decompression.check_chunks(reader)
                yield reader

    def image_topic(self, wanted: str = "") -> str:
        topics = [name for name, kind in self.types.items() if kind in IMAGE_TYPES]
        topics = [name for name in topics if self.counts[name]]
        if not topics:
            others = ", ".join(sorted(self.types)) or "none"
            raise InputError(f"{self.path} has no image topic (its topics: {others}); record one")
        for ending, name in product(("", "/compressed"), topics):
            if name.lstrip("/") == (wanted or DEFAULT_TOPIC).lstrip("/") + ending:
                return name
        if len(topics) == 1 and not wanted:
            return topics[0]
        problem = f"no images on {wanted}" if wanted else "several image topics"
        raise InputError(f"{self.path} has {problem}; choose one of {', '.join(topics)}")

    def choose_measurement_topics(
        self, requested: str, message_types: Sequence[str], option: str
    ) -> list[str]:
        """Return the `requested` topic, or else the bag's only topic of each of `message_types`."""
        types = {name: value for name, value in self.types.items() if self.counts[name]}
        if requested:
            if types.get(name := "/" + requested.lstrip("/")) not in message_types:
                raise InputError(f"{self.path} has no {' or '.join(message_types)} on {requested}")
            return [name]
        try:
            return choose_topics(types, message_types, option)
        except InputError as error:
            log.warning("%s has several topics of one type, so none is used; %s", self.path, error)
            return []

    def records(self, topics: Collection[str]) -> Iterator[Record]:
        read = 0
        with self._reading():
            for reader in self._readers():
                connections = [item for item in reader.connections if item.topic in topics]
                for connection, time_ns, data in (
                    reader.messages(connections) if connections else ()
                ):
                    content = (
                        decompression.decompress(data) if self._compressed_messages else bytes(data)
                    )
                    read += 1
                    yield Record(connection.topic, time_ns, content)
            expected = sum(self.counts[topic] for topic in topics)
            if read < expected:
                raise ValueError(f"only {read} of {expected} messages are there")

    def decode(self, record: Record) -> Any:
        try:
            return typestore().deserialize_cdr(record.data, self.types[record.topic])
        except Exception as error:
            raise InputError("the message is damaged") from error
