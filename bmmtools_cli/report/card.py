"""The card: one HTML file with a run's verdict and the evidence for it."""

import hashlib
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import jinja2
from markupsafe import Markup, escape

from bmmtools_cli.errors import InputError
from bmmtools_cli.models.registry import model_class, model_names
from bmmtools_cli.report import verdicts
from bmmtools_cli.report.blocks import Block, Column
from bmmtools_cli.report.figures.plot import Plot
from bmmtools_cli.report.figures.registry import plots_of
from bmmtools_cli.report.frames import Options
from bmmtools_cli.report.questions import Request
from bmmtools_cli.report.registry import TABLES
from bmmtools_cli.report.results import Results, stages_of
from bmmtools_cli.report.smallest_design import smallest_design
from bmmtools_cli.report.summary import report_of
from bmmtools_cli.run_folder import RunFolder

_MOST_ROWS = 60
_MOST_FIGURES = 12
# Per stage, in the card's order: the title, what the stage does, and its tables.
_SECTIONS = {
    "prior_check": (
        "Prior predictions",
        "Data sets were simulated from the priors, to see whether an experiment could give them.",
        ("prior-check",),
    ),
    "sbc": (
        "Calibration",
        "Truths were drawn from the priors, and their data fitted. If simulator, likelihood and "
        "sampler agree, a truth is equally likely to take any rank among the posterior draws.",
        ("sbc",),
    ),
    "cross_check": (
        "Cross-check",
        "One fit was compared with an independent estimate from the same data.",
        ("cross-check",),
    ),
    "recovery": (
        "Recovery",
        "Studies of each design were simulated from the stated truth, fitted, and scored.",
        ("recovery",),
    ),
    "model_recovery": (
        "Model recovery",
        "Each candidate was fitted to the data of each, and cross-validation chose among them.",
        ("confusion",),
    ),
    "data": (
        "Fit to data",
        "The model was fitted to the plan's data file.",
        ("posterior", "convergence", "priors"),
    ),
    "sensitivity": (
        "Sensitivity to priors",
        "The data were fitted again with wider priors.",
        ("sensitivity",),
    ),
    "posterior_check": (
        "Posterior predictions",
        "Statistics of the fitted data were compared with those of data simulated from the fit.",
        ("posterior-check",),
    ),
}
_SAMPLER = "Carpenter et al. (2017), Journal of Statistical Software 76(1)"
_METHODS = {
    "sbc": {
        "Simulation-based calibration": "Talts et al. (2018), arXiv:1804.06788",
        "The test of ranks": "Säilynoja, Bürkner & Vehtari (2022), Statistics and Computing 32, 32",
    },
    "recovery": {
        "Monte Carlo errors": "Morris, White & Crowther (2019), Statistics in Medicine 38, 2074"
    },
    "model_recovery": {
        "Cross-validation": "Vehtari, Gelman & Gabry (2017), Statistics and Computing 27, 1413"
    },
}


@dataclass(frozen=True)
class _Table:
    blocks: list[Block]
    command: str


@dataclass
class _Section:
    stage: str
    title: str
    about: str
    progress: str = ""
    warnings: list[str] = field(default_factory=list)
    answers: list[str] = field(default_factory=list)
    plots: list[Plot] = field(default_factory=list)
    tables: list[_Table] = field(default_factory=list)


@dataclass(frozen=True)
class Card:
    html: str
    judgement: verdicts.Judgement
    plots: list[Plot]
    warnings: list[str]


def build_card(folder: RunFolder) -> Card:
    opened = {stage: Results(folder, stage) for stage in _SECTIONS if stage in stages_of(folder)}
    judgement = verdicts.judge_run(folder, opened)
    sections = [_section(results) for results in opened.values()]
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(number=_number, prose=_prose, for_print=_for_print, picture=_picture)
    manifest, plan_text = folder.manifest, _plan_text(folder)
    html = environment.get_template("card.html").render(
        name=", ".join(_models(manifest["plan"])) or folder.path.resolve().name,
        judgement=judgement,
        questions=verdicts.QUESTIONS,
        settings=verdicts.settings_of(folder),
        sections=sections,
        most_figures=_MOST_FIGURES,
        manifest=manifest,
        priors=_priors(folder),
        citations=dict(_citations(folder)),
        plan_text=plan_text,
        plan_hash=hashlib.sha256(plan_text.encode()).hexdigest()[:12] * bool(plan_text),
    )
    plots = [plot for section in sections for plot in section.plots]
    return Card(html, judgement, plots, [text for each in sections for text in each.warnings])


def _section(results: Results) -> _Section:
    title, about, tables = _SECTIONS[results.stage]
    section = _Section(results.stage, title, about)
    if results.started():
        for name in tables:
            section.tables += _table(results, name)
        section.plots = plots_of(results)
    if results.stage == "recovery":
        section.answers = _answers(results)
    section.progress, section.warnings = results.progress(), results.warnings()
    return section


def _table(results: Results, name: str) -> Iterator[_Table]:
    try:
        report = report_of(results, TABLES[name], Options())
    except InputError:  # every fit failed, which the section's warnings say
        return
    yield _Table(report.view(), f"bmmtools summarize --table {name} --format csv")


def _answers(results: Results) -> list[str]:
    searched = results.folder.manifest.get("search", {}).get("answers", [])
    sentences = [f"Search: {row['sentence']}" for row in searched if row.get("sentence")]
    if results.plan.get("targets"):
        try:
            sentences += smallest_design(results.folder, Request()).frame["sentence"].to_list()
        except InputError as error:
            sentences += [] if searched else [f"The plan's targets have no answer: {error}"]
    return sentences[:_MOST_ROWS]


def _plan_text(folder: RunFolder) -> str:
    try:
        return (folder.path / "plan.yaml").read_text("utf-8", errors="replace")
    except OSError:
        return ""


def _models(plan: dict[str, Any]) -> list[str]:
    choices = [plan.get("model"), *(x["model"] for x in plan.get("components", {}).values())]
    names = (x.get("name") or x.get("stan") if isinstance(x, dict) else x for x in choices)
    return list(dict.fromkeys(filter(None, names)))


def _citations(folder: RunFolder) -> Iterator[tuple[str, str]]:
    """A user's own model is not loaded, since a report runs no code of theirs."""
    for name in _models(folder.manifest["plan"]):
        if name in model_names():
            yield model_class(name).title, model_class(name).citation
    yield "Stan", _SAMPLER
    for stage in stages_of(folder):
        yield from _METHODS.get(stage, {}).items()


def _priors(folder: RunFolder) -> Block | None:
    stored, reasons = folder.manifest.get("priors", {}), verdicts.settings_of(folder).reasons
    reasons = {key.replace(" ", ""): text for key, text in reasons.items() if text}
    keys = list(dict.fromkeys(key for priors in stored.values() for key in priors))
    keys += [key for key in reasons if not any(key in (x, x.partition("[")[0]) for x in keys)]
    columns = [Column("term", keys, False)]
    for stage, priors in reversed(stored.items()):
        title = _SECTIONS[stage][0].lower()
        columns.append(Column(f"in {title}", [priors.get(key, "-") for key in keys], False))
    if reasons:
        given = [reasons.get(key) or reasons.get(key.partition("[")[0], "") for key in keys]
        columns.append(Column("reason", given, False))
    return Block("Priors, on the link scale unless stated", columns, 1) if keys else None


def _number(value: float) -> str:
    return "" if math.isnan(value) else format(value, "z.3g" if abs(value) < 100 else ",.0f")


def _prose(text: str) -> Markup:
    """Escaped, with `commands` set as code."""
    return Markup(re.sub(r"`([\w -]+)`", r"<code>\1</code>", str(escape(text))))


def _for_print(block: Block) -> Block:
    """Cut short, and without the hints at options that a terminal's reader gets."""
    title = re.sub(r" \((see )?--[^)]*\)|; --format .*", "", block.title)
    if block.columns and (n_rows := len(block.columns[0].cells)) > _MOST_ROWS:
        title = f"{title.rstrip('.')}. The first {_MOST_ROWS} of {n_rows:,} rows"
    columns = [replace(column, cells=column.cells[:_MOST_ROWS]) for column in block.columns]
    return replace(block, title=title, columns=columns)


def _picture(plot: Plot) -> dict[str, Any]:
    size = re.search(rb'width="([\d.]+)pt" height="([\d.]+)pt"', plot.svg)
    assert size
    width, height = (round(float(points) * 1.45) for points in size.groups())
    return {"uri": plot.data_uri(), "width": width, "height": height}
