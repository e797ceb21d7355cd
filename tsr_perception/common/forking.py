"""Fork safety for objects that own native threads."""

import ctypes
import os
import sys
from weakref import WeakSet

_threaded: WeakSet[object] = WeakSet()


def never_free_in_a_child(owner: object) -> None:
    """For the owner of native threads. Freeing it would wait for ever for them to end."""
    _threaded.add(owner)


def _leak() -> None:
    for owner in _threaded:
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(owner))


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_leak)
