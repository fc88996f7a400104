"""Writing a file so that it is either whole or absent."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from uuid import uuid4

from bmmtools_cli.errors import InputError

TEMPORARY_PREFIX = ".bmmtools-"


def write_atomically(path: Path, content: bytes, writer: str = "") -> None:
    """`writer` names the temporary file, so that whoever kills the writer can remove it."""
    temporary = temporary_file(path.parent, writer or uuid4().hex)
    with writing_to(path.parent):
        try:
            with temporary.open("wb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            temporary.replace(path)
        finally:
            temporary.unlink(missing_ok=True)


def temporary_file(folder: Path, writer: str) -> Path:
    return folder / f"{TEMPORARY_PREFIX}{writer}.tmp"


@contextmanager
def writing_to(folder: Path | str) -> Iterator[None]:
    """Turn a full disk or a missing permission into a message."""
    try:
        yield
    except OSError as error:
        raise InputError(
            f"cannot write to {folder}: {error.strerror}. Finished cells are kept: "
            "make room or choose a folder that you may write to, then run the command again."
        ) from None
