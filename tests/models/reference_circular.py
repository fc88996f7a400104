import numpy as np

from bmmtools_cli.models.links import LINKS
from bmmtools_cli.models.registry import model_class
from tests.models.reference import ReferenceCase, reference_values

_KEYS = ("mixture2p", "mixture3p", "imm_full", "imm_bsc", "imm_abc", "sdm")

# At the typical gradient, non-targets are seldom near enough for s to matter.
INFORMATIVE_VALUES = {
    "imm": {"s": 0.0, "a": -0.5, "c": 2.0},
    "imm(version=bsc)": {"s": 0.0},
}


def _case(label, model, entry):
    given = entry.get("link_values", {})
    eta = [
        given.get(p.name, LINKS[p.link].link(entry["parameters"][p.name]))
        for p in model.parameters()
    ]
    rows = {name: np.array([value], float) for name, value in entry["data"].items()}
    # A probability of exactly 1 has no finite logit; at 800 guesses are as good as absent.
    eta = np.minimum([eta], 800)
    expected = np.array([entry["log_density"]])
    return ReferenceCase(label, model, eta, model.read(rows), expected, entry["tolerance"])


def cases():
    return [
        _case(f"{key}-{number}", model_class(key.split("_")[0])(**entry.get("options", {})), entry)
        for key in _KEYS
        for number, entry in enumerate(reference_values()["models"][key], start=1)
    ]
