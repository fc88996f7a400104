"""The library's models, found by their module names and imported on demand."""

from importlib import import_module
from pkgutil import iter_modules

from bmmtools_cli.errors import InputError, suggest
from bmmtools_cli.models import library
from bmmtools_cli.models.base import Model


def model_names() -> list[str]:
    return sorted(module.name for module in iter_modules(library.__path__))


def model_class(name: str) -> type[Model]:
    if name.lower() not in model_names():
        raise InputError(f"Unknown model '{name}'. {suggest(name, model_names())}")
    return import_module(f"{library.__name__}.{name.lower()}").MODEL


def model_variants() -> dict[str, Model]:
    """Every version of every model, under a label such as `imm(version=abc)`."""
    variants = {}
    for name in model_names():
        for options in model_class(name).variants:
            shown = ",".join(
                f"{key}={value if isinstance(value, str | int | float) else '...'}"
                for key, value in options.items()
            )
            variants[f"{name}({shown})" if shown else name] = model_class(name)(**options)
    return variants
