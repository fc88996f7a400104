"""Hashes of values, for seeds and for the keys of cells."""

import hashlib
import json
from dataclasses import asdict, is_dataclass
from typing import Any

import numpy as np


def _plain(value: Any) -> Any:
    if is_dataclass(value) and not isinstance(value, type):
        return _plain(asdict(value))
    if isinstance(value, np.ndarray | np.generic):
        return _plain(value.tolist())
    if isinstance(value, dict):
        return {str(key): _plain(entry) for key, entry in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(entry) for entry in value]
    if isinstance(value, int | float) and not isinstance(value, bool):
        # 8 is 8.0, and the last digit of a logarithm may differ between machines.
        return str(value) if isinstance(value, int) else f"{value + 0.0:.12g}"
    return value


def digest(*values: Any) -> str:
    text = json.dumps(_plain(values), sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()[:24]


def generator(*values: Any) -> np.random.Generator:
    return np.random.default_rng(int(digest(*values), 16))
