"""Feed mutated input to the parsers, and list what gives anything but a result or a message.

    python benchmarks/fuzz.py plans priors terms m3 mpt --seconds 600

Each target gets that much CPU time. An input that needs more than 10 s of it counts as a hang, and
memory is capped at 4 GB. The exit status is 1 if anything was found. POSIX only.
"""

import argparse
import copy
import json
import random
import re
import resource
import signal
import sys
import time
import traceback
import warnings
from collections import Counter
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path
from typing import Any

from bmmtools_cli.errors import InputError
from bmmtools_cli.models.priors import FAMILIES
from bmmtools_cli.models.registry import model_class, model_names
from bmmtools_cli.plan.document import parse_document, read_document
from bmmtools_cli.plan.schema import plan_schema
from bmmtools_cli.resources import PLANS_DIR
from bmmtools_cli.stages.schedule import schedule_plan

HANG_SECONDS = 10
MEMORY_BYTES = 4 * 2**30

NUMBERS = [0, 1, 2, 3, -1, 0.5, 0.999999999, 7, 40, -40, 800, -800, 1e-11, 1e-300, 1e11, 10**30]
ODD = [None, True, False, "", " ", "é", "\0", "a" * 300, [], {}, [[]], [None], {"": 1}, 1e308]
PIECES = [
    *"()[]{},:=~/*+-^.#&!|'\"\\%\n\t 019eé²٣",
    *["1e999", "1e-999", "nan", "inf", "**", "exp(", "log(", "sqrt(", "(1-", "((((", "- ", ": "],
]
TERMS = [
    *["kappa", "thetat", "kappa[6]", "kappa[6,patient]", "kappa[set_size=2]", "kappa[4-2]"],
    *["thetat[patient-control]", "sd.kappa", "kappa[2] ~ thetat", "kappa[2] ~ kappa[4]", "cor"],
]
# Plans shrink to this, so that the time goes into many inputs and not into simulating.
SMALL = {"n_subjects": 4, "n_trials": 12}
SMALL_GRID = {"grid": SMALL, "replications": 1}


class Hang(BaseException):
    pass


def entries(node: Any) -> Iterator[tuple[Any, Any]]:
    """Each container below `node`, with each of its keys."""
    if isinstance(node, dict | list):
        for key in node if isinstance(node, dict) else range(len(node)):
            yield node, key
            yield from entries(node[key])


@cache
def examples() -> list[dict[str, Any]]:
    plans = [read_document(path).data for path in sorted(PLANS_DIR.rglob("*.yaml"))]
    for name in model_names():
        for options in model_class(name).variants:
            free = (x for x in model_class(name)(**options).parameters() if x.kind == "varying")
            truth = {x.name: {"link_value": x.typical, "sd": x.typical_sd} for x in free}
            plans.append({"model": {"name": name, **options}, "truth": truth, **SMALL_GRID})
    plans = json.loads(json.dumps(plans))
    small = SMALL | {"replications": 2, "simulations": 20}
    for parent, key in list(entries(plans)):
        if key in small:
            parent[key] = small[key]
    return plans


@cache
def vocabulary() -> tuple[list[str], list[tuple[str, Any]]]:
    """Every key that a plan may have, and every entry that an example has."""
    schema = entries(plan_schema())
    keys = {name for parent, key in schema if key == "properties" for name in parent[key]}
    found = [(key, parent[key]) for parent, key in entries(examples()) if isinstance(key, str)]
    return sorted(keys), found


def garble(rng: random.Random, text: str) -> str:
    for _ in range(rng.choice([1, 1, 2, 4])):
        start = rng.randint(0, len(text))
        end = start + rng.choice([0, 0, 1, 1, 3, 10])
        numbers = list(re.finditer(r"\b[0-9.]+", text))
        if numbers and rng.random() < 0.4:
            (start, end), new = rng.choice(numbers).span(), str(rng.choice(NUMBERS))
        else:
            new = rng.choice(["", rng.choice(PIECES), text[start:end] * rng.choice([2, 50])])
        text = text[:start] + new + text[end:]
    return text


def any_value(rng: random.Random, old: Any) -> Any:
    _, found = vocabulary()
    key, value = rng.choice(found)
    number, other = rng.choices(NUMBERS, k=2)
    choices = [number] * 4 + [rng.choice(ODD), key, value, [old, value], [number, other]]
    choices += [{rng.choice(list(FAMILIES)): [number, other]}, rng.choice(model_names())]
    return copy.deepcopy(rng.choice([*choices, garble(rng, str(old))]))


def mutate(rng: random.Random, plan: dict[str, Any]) -> None:
    keys, found = vocabulary()
    parent, key = rng.choice(list(entries(plan)))
    numbers = [(node, at) for node, at in entries(plan) if isinstance(node[at], int | float)]
    match rng.randrange(10):
        case 0 if len(plan) > 1:
            del parent[key]
        case 1 if isinstance(parent, dict):
            parent[rng.choice([garble(rng, key), rng.choice(found)[0]])] = parent.pop(key)
        case 2 if isinstance(parent, dict):
            parent[rng.choice(keys)] = any_value(rng, parent[key])
        case 3 | 4:
            section, value = rng.choice(list(rng.choice(examples()).items()))
            plan[section] = copy.deepcopy(value)
        case 5 if isinstance(plan.get("grid"), dict):
            axis = rng.choice([rng.choice(keys), rng.choice(found)[0], str(key)])
            prefix = rng.choice(["", "", "", "sd.", "fit.", "link_value.", "within_r."])
            plan["grid"][prefix + axis] = any_value(rng, 1)
        case 6 | 7 if numbers:
            parent, key = rng.choice(numbers)
            parent[key] = rng.choice(NUMBERS)
        case _:
            parent[key] = any_value(rng, parent[key])


def plans(rng: random.Random) -> Any:
    if rng.random() < 0.1:
        return garble(rng, rng.choice(sorted(PLANS_DIR.rglob("*.yaml"))).read_text())
    plan = copy.deepcopy(rng.choice(examples()))
    for _ in range(rng.choice([1, 1, 2, 3])):
        mutate(rng, plan)
    return plan


def priors(rng: random.Random) -> Any:
    name = rng.choice([*FAMILIES, "lkj"])
    size = len(FAMILIES[name].arguments) if name in FAMILIES else 1
    text = f"{name}({', '.join(map(str, rng.choices(NUMBERS, k=size)))})"
    text = garble(rng, text) if rng.random() < 0.5 else text
    key = rng.choice(["kappa", "thetat", "sd.kappa", "cor"])
    drawn = {"truth": {"kappa": {"value": 8, "sd": 0.3, rng.choice(["value", "sd"]): text}}}
    return {"model": "mixture2p", **SMALL_GRID, **rng.choice([{"priors": {key: text}}, drawn])}


def terms(rng: random.Random) -> Any:
    term = rng.choice([garble(rng, rng.choice(TERMS)), rng.choice(TERMS)])
    truth = {"kappa": {"value": 8, "sd": 0.3, "within_r": 0.5}, "kappa[6,patient]": 4}
    groups = {"levels": ["control", "patient"], "between": True}
    uses: list[dict[str, Any]] = [
        {"truth": truth | {term: 0.5}},
        {"grid": SMALL | {term: 0.5}},
        {"priors": {term: "normal(0, 1)"}},
        {"targets": [{"term": term, "power": 0.8}]},
        {"effects": {"gap": {"of": term, "group": [-1, 1]}}},
        {"loadings": {"general": {term: 0.5}}},
        {"fit": {"fixed": {term: 0.5}}},
        {"fit": {"by": {term: ["group"]}}},
        *({section: {term: 0.3}} for section in ("correlations", "precision", "null_values")),
    ]
    plan = {"model": "mixture2p", "conditions": {"set_size": [2, 4, 6], "group": groups}}
    return plan | {"truth": truth, **SMALL_GRID} | rng.choice(uses)


def arithmetic(rng: random.Random, names: list[str], depth: int = 3) -> str:
    if not depth or rng.random() < 0.3:
        return str(rng.choice([*names, *names, rng.choice(NUMBERS)]))
    left, right = (arithmetic(rng, names, depth - 1) for _ in range(2))
    function = rng.choice(["", "", "", "", "exp", "log", "sqrt", "inv_logit", "-"])
    return f"{function}({left} {rng.choice('+-*/^')} {right})"


def m3(rng: random.Random) -> Any:
    activations = {"corr": "b + a + c", "other": "b + a", "npl": "b"}
    name = rng.choice(list(activations))
    text = arithmetic(rng, ["a", "b", "c"])
    activations[name] = rng.choice([text, garble(rng, text), garble(rng, activations[name])])
    model = {
        "name": "m3",
        "version": "custom",
        "choice_rule": rng.choice(["simple", "softmax"]),
        "activations": activations,
        "links": {each: rng.choice(["log", "identity", "logit"]) for each in "ac"},
        "num_options": {"corr": 1, "other": 4, "npl": 5},
    }
    return {"model": model, **SMALL_GRID}


def mpt(rng: random.Random) -> Any:
    lines = ["old hit D+(1-D)*g", "old miss (1-D)*(1-g)", "new fa (1-E)*g", "new cr E+(1-E)*(1-g)"]
    restrictions = ["E = D"]
    text, index = arithmetic(rng, ["D", "g", "(1-D)", "(1-g)"]), rng.randrange(len(lines))
    match rng.randrange(4):
        case 0:
            lines[index] = garble(rng, lines[index])
        case 1:
            lines[:2] = [f"old hit {text}", f"old miss 1-{text}"]
        case 2:
            restrictions = [garble(rng, "E = D"), f"g = {rng.choice([text, *NUMBERS])}"]
        case _:
            lines = garble(rng, "\n".join(lines)).splitlines()
    return {"model": {"name": "mpt", "eqn": lines, "restrictions": restrictions}, **SMALL_GRID}


TARGETS = {target.__name__: target for target in (plans, priors, terms, m3, mpt)}


def attempt(text: str) -> str:
    """`accepted`, `refused`, or what went wrong and where."""
    signal.setitimer(signal.ITIMER_PROF, HANG_SECONDS)
    try:
        document = parse_document(text)
        with document.locating():
            schedule_plan(document, PLANS_DIR)
    except InputError:
        return "refused"
    except (Exception, Hang) as error:
        frames = traceback.extract_tb(error.__traceback__)
        place = [frame for frame in frames if "bmmtools_cli" in frame.filename][-1]
        return f"{type(error).__name__} at {Path(place.filename).name}:{place.lineno}\t{error}"
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
    return "accepted"


def fuzz(make: Callable[[random.Random], Any], seconds: float, seed: int) -> Counter[str]:
    rng, outcomes = random.Random(seed), Counter[str]()
    end = time.process_time() + seconds
    while time.process_time() < end:
        plan = make(rng)
        text = plan if isinstance(plan, str) else json.dumps(plan, ensure_ascii=False)
        outcome, _, message = attempt(text).partition("\t")
        outcomes[outcome] += 1
        if outcome not in ("accepted", "refused") and outcomes[outcome] <= 2:
            print(f"{outcome}: {message[:200]}\n{text}\n", flush=True)
    return outcomes


def _hang(*_: object) -> None:
    raise Hang


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("targets", nargs="+", choices=TARGETS)
    parser.add_argument("--seconds", type=float, default=600)
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    resource.setrlimit(resource.RLIMIT_AS, (MEMORY_BYTES, MEMORY_BYTES))
    signal.signal(signal.SIGPROF, _hang)
    warnings.simplefilter("ignore")
    found = False
    for name in arguments.targets:
        outcomes = fuzz(TARGETS[name], arguments.seconds, arguments.seed)
        print(f"{name}: {outcomes.total():,} inputs; {dict(outcomes.most_common())}", flush=True)
        found |= bool(outcomes.keys() - {"accepted", "refused"})
    sys.exit(found)


if __name__ == "__main__":
    main()
