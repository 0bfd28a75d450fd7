"""Folders of exported files, and names for them that a trace's strings can't bend."""

from __future__ import annotations

import re
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from cltrace.errors import CltraceError
from cltrace.opencl.geometry import Bytes
from cltrace.store.output import partial_path, unwritable
from cltrace.text import byte_size

_WINDOW = 16 << 20


class Exported(NamedTuple):
    summary: str
    warnings: list[str]


def plain_name(text: str) -> str:
    """Fit for a file and, after a letter, for a Python variable."""
    return re.sub(r"[^A-Za-z0-9]+", "_", text).strip("_")[:40] or "unnamed"


@contextmanager
def filling(folder: Path) -> Iterator[Path]:
    """Yields a folder whose files move into `folder` if the block ends well. Other files there stay."""
    if folder.exists() and not folder.is_dir():
        raise unwritable(folder, "it is a file, and a folder is needed")
    partial = partial_path(folder / "export" if folder.exists() else folder)
    try:
        partial.mkdir()
        yield partial
        folder.mkdir(exist_ok=True)
        for file in partial.iterdir():
            file.replace(folder / file.name)
    except OSError as error:
        raise unwritable(folder, error.strerror) from None
    finally:
        shutil.rmtree(partial, ignore_errors=True)


def save_array(
    path: Path, read: Callable[[int, int], Bytes], size: int, dtype: np.dtype[Any], shape: tuple[int, ...] = ()
) -> None:
    """Writes `size` bytes a window at a time. They are plain bytes if the type can't hold them all."""
    if size > shutil.disk_usage(path.parent).free:
        raise CltraceError(f"The disk lacks room for an array of {byte_size(size)}. Export fewer calls with --call.")
    if size % dtype.itemsize or not _has_plain_fields(dtype.base):
        dtype = np.dtype(np.uint8)
    if np.prod(shape, dtype=object) * dtype.itemsize != size or not shape:
        shape = (size // dtype.itemsize,)
    header = {"descr": np.lib.format.dtype_to_descr(dtype.base), "fortran_order": False, "shape": shape + dtype.shape}
    with path.open("wb") as file:
        np.lib.format.write_array_header_1_0(file, header)
        for start in range(0, size, _WINDOW):
            file.write(read(start, min(start + _WINDOW, size)).data)


def _has_plain_fields(dtype: np.dtype[Any]) -> bool:
    """The format has no room for unions, or for long or foreign names."""
    try:
        description = repr(dtype.descr)
    except ValueError:
        return False
    return description.isascii() and len(description) < 8000
