import numpy as np

from bmmtools_cli.models.links import LINKS
from bmmtools_cli.models.registry import model_class
from tests.models.reference import ReferenceCase, reference_values

KEYS = ("ddm", "cswald_simple", "cswald_crisk", "ezdm_3par", "ezdm_4par")


def cases():
    found = []
    for key in KEYS:
        entries = reference_values()["models"][key]
        model = model_class(key.split("_")[0])(**entries[0].get("options", {}))
        # Midway starts take a series of their own, and an impossible row voids its neighbours.
        groups = {}
        for entry in entries:
            label = key
            if entry["log_density"] == "-inf":
                label += " below ndt"
            elif key == "ddm" and entry["parameters"]["zr"] == 0.5:
                label += " midway"
            groups.setdefault(label, []).append(entry)
        found += [case_of(label, model, group) for label, group in groups.items()]
    return found


def case_of(label, model, entries):
    eta = [
        [LINKS[p.link].link(entry["parameters"][p.name]) for p in model.parameters()]
        for entry in entries
    ]
    rows = {
        name: np.array([entry["data"][name] for entry in entries], float)
        for name in entries[0]["data"]
    }
    expected = np.array([float(entry["log_density"]) for entry in entries])
    return ReferenceCase(label, model, np.array(eta), rows, expected, entries[0]["tolerance"])
