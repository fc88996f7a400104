import numpy as np

from bmmtools_cli.models.links import LINKS
from bmmtools_cli.models.registry import model_class
from tests.models.reference import ReferenceCase, reference_values

_KEYS = ("mixture2p", "mixture3p", "imm_full", "imm_bsc", "imm_abc", "sdm")

# At the typical values swaps are rare, and non-targets seldom near enough for s to matter.
INFORMATIVE_VALUES = {
    "mixture3p": {"mu1": 0.2, "kappa": 3.5, "thetat": 2.0, "thetant": 2.0},
    "imm": {"kappa": 4.0, "c": 2.5, "a": 0.0, "s": 0.5},
    "imm(version=bsc)": {"kappa": 3.5, "c": 0.5, "s": 0.2},
    "imm(version=abc)": {"kappa": 3.5, "c": 1.0, "a": -0.7},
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
