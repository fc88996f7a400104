"""A cell's parquet file, sealed with a checksum so that no damage passes for a result."""

import io
import re
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

lazy import polars as pl

# The seal is an entry of the parquet metadata. It is found in the bytes, without a parquet
# reader, which checks ten thousand files in a second and never parses a damaged one.
_SEAL_START = b"bmmtools-seal "
_SEAL = re.compile(_SEAL_START + rb"(done|failed) seconds=([0-9]+\.[0-9]+) crc32=([0-9a-f]{8})")


@dataclass(frozen=True)
class CellState:
    status: Literal["done", "failed", "damaged", "missing"]
    seconds: float = 0.0

    @property
    def finished(self) -> bool:
        """Whether the file is a whole record, be it of a failed fit."""
        return self.status in ("done", "failed")


def encode_cell(rows: pl.DataFrame, key: str, seconds: float = 0.0) -> bytes:
    """The content of a cell's file: its rows, a `key` column and the seal."""
    failed = "status" in rows.columns and (rows["status"] == "error").any()
    seal = f"{'failed' if failed else 'done'} seconds={seconds:.3f} crc32={0:08x}"
    buffer = io.BytesIO()
    rows.with_columns(key=pl.lit(key)).write_parquet(
        buffer, metadata={"bmmtools": _SEAL_START.decode() + seal}
    )
    content = buffer.getvalue()
    found = _find_seal(content)
    assert found
    return content[: found.start(3)] + _checksum(found, key) + content[found.end(3) :]


def inspect_cell(path: Path, key: str) -> CellState:
    try:
        seal = _find_seal(path.read_bytes())
    except FileNotFoundError:
        return CellState("missing")
    except OSError:
        return CellState("damaged")
    if not seal or seal[3] != _checksum(seal, key):
        return CellState("damaged")
    return CellState("done" if seal[1] == b"done" else "failed", float(seal[2]))


def _find_seal(content: bytes) -> re.Match[bytes] | None:
    return _SEAL.match(content, max(content.rfind(_SEAL_START), 0))


def _checksum(seal: re.Match[bytes], key: str) -> bytes:
    """Covers all bytes but its own, and the key: a file under another cell's name is damaged."""
    content = memoryview(seal.string)
    value = zlib.crc32(content[: seal.start(3)], zlib.crc32(key.encode()))
    return b"%08x" % zlib.crc32(content[seal.end(3) :], value)
