"""Reference cases of the signal detection models, m3 and mpt."""

import numpy as np

from bmmtools_cli.models.library.m3 import M3
from bmmtools_cli.models.library.mpt import Mpt
from bmmtools_cli.models.links import LINKS
from bmmtools_cli.models.registry import model_class
from tests.models.reference import ReferenceCase, reference_values


def _sdt(name, case):
    options, data = dict(case["options"]), case["data"]
    if "bias" in case["parameters"]:
        options["version"] = "bias"
    if name == "sdt_rating":
        options["n_ratings"] = len(data["counts"])
    return model_class(name)(**options), {key: np.array([x], float) for key, x in data.items()}


def _m3(name, case):
    options, data = dict(case["options"]), case["data"]
    if name == "m3_custom":
        link = "log" if options["choice_rule"] == "simple" else "identity"
        options["links"] = {parameter: link for parameter in case["parameters"] if parameter != "b"}
    model = M3(**options)
    order = list(options.get("activations", model.categories))
    columns = zip(
        [*order, *(f"n_{category}" for category in order)],
        data["counts"] + data["num_options"],
        strict=True,
    )
    return model, {column: np.array([x], float) for column, x in columns}


def _mpt(name, case):
    model, data = Mpt(**case["options"]), case["data"]
    counts = {x: np.array([data["counts"].get(x, np.nan)], float) for x in model.trees.categories}
    return model, counts | {"tree_id": np.array([data["tree"]], dtype=object)}


def cases():
    """All but the impossible row of m3, which `read` refuses (see test_m3.py)."""
    found = []
    for name, listed in reference_values()["models"].items():
        build = {"sdt": _sdt, "m3": _m3, "mpt": _mpt}.get(name.partition("_")[0])
        for number, case in enumerate(listed if build else (), start=1):
            if case["log_density"] != "-inf":
                model, rows = build(name, case)
                eta = [LINKS[p.link].link(case["parameters"][p.name]) for p in model.parameters()]
                found.append(
                    ReferenceCase(
                        f"{name}-{number}",
                        model,
                        np.array([eta]),
                        model.read(rows),
                        np.array([case["log_density"]]),
                        case["tolerance"],
                    )
                )
    return found
