"""Atomic file writes: a file is replaced whole, or not at all."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from csframe.utils.errors import InputError

PROJECT_ID = b"csfr"
"""The `application_id` in the header of a labeling project's SQLite file."""


def check_writable(path: str | os.PathLike[str]) -> Path:
    """Check that `path` may be written, and return it resolved.

    Call it before long work, to fail early.
    """
    target = Path(path).resolve()
    if target.is_dir():
        raise InputError(f"cannot write {path}: it is a folder")
    if not target.parent.is_dir():
        raise InputError(f"cannot write {path}: its folder does not exist")
    if not os.access(target if target.exists() else target.parent, os.W_OK):
        raise InputError(f"cannot write {path}: permission denied")
    if is_project(target):
        raise InputError(
            f"{path} exists already, and is a labeling project; choose another name, so as to lose"
            " no labels"
        )
    return target


@contextmanager
def replacing(path: str | os.PathLike[str], *, overwrite: bool = True) -> Iterator[Path]:
    """Yield a temporary path, which replaces `path` if the block raises no exception."""
    if Path(path).exists() and not Path(path).is_file() and not Path(path).is_dir():
        yield Path(path)  # a device or a pipe, which must not be replaced
        return
    target = check_writable(path)
    temporary = target.with_name(f".{secrets.token_hex(4)}.{target.name[-100:]}")
    try:
        yield temporary
        with temporary.open("rb+") as written:
            os.fsync(written.fileno())
        if not overwrite:
            target.touch(exist_ok=False)  # claims the name, or fails if another process has
        elif target.exists():
            temporary.chmod(target.stat().st_mode)
        temporary.replace(target)
        _sync_folder(target.parent)
    finally:
        temporary.unlink(missing_ok=True)


def is_project(path: Path) -> bool:
    """Whether `path` is a labeling project's SQLite file, judging by its header."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        header = file.read(72)
    return header.startswith(b"SQLite format 3\0") and header[68:] == PROJECT_ID


def _sync_folder(folder: Path) -> None:
    """Flush a folder to disk, so that a rename in it is durable. Not every system allows this."""
    with suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
