"""The Stan sources and example plans: inside the package in a wheel, beside it in a checkout."""

from pathlib import Path

_PACKAGE = Path(__file__).parent
_ROOT = _PACKAGE if (_PACKAGE / "stan").is_dir() else _PACKAGE.parent

STAN_DIR = _ROOT / "stan"
PLANS_DIR = _ROOT / "plans"
