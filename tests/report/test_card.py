import base64
import re
import shutil
from pathlib import Path
from xml.etree import ElementTree

import pytest
from playwright.sync_api import sync_playwright

from bmmtools_cli.errors import InputError
from bmmtools_cli.report.card import build_card
from bmmtools_cli.report.results import stages_of
from bmmtools_cli.run_folder import FORMAT_VERSION, open_run
from tests.report.synthetic_runs import make_run, normal_cell, row

STORED = Path(__file__).parents[1] / "stored_runs" / f"format-{FORMAT_VERSION}"
HOSTILE = "=<script>x()</script>&%_$"


@pytest.fixture(scope="module")
def browser():
    names = ("chromium-headless-shell", "chromium", "chromium-browser", "google-chrome")
    if not (program := next(filter(None, map(shutil.which, names)), None)):
        pytest.skip("Chromium is not on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


def opened(browser, path):
    """The page, once it has loaded with no message and no request but for itself."""
    page, events = browser.new_page(viewport={"width": 375, "height": 700}), []
    for name in "console", "pageerror", "dialog":
        page.on(name, events.append)
    page.on("request", lambda request: events.append(request.url))
    page.goto(path.as_uri())
    assert events == [path.as_uri()]
    assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
    assert page.evaluate("document.documentElement.scrollWidth") <= 375
    return page


def figure_texts(html):
    figures = (base64.b64decode(x) for x in re.findall(r"svg\+xml;base64,([^\"]+)", html))
    return ["\n".join(ElementTree.fromstring(svg).itertext()) for svg in figures]


def test_the_card_of_every_stage_opens_in_a_browser(browser, bmmtools, tmp_path):
    result = bmmtools("report", STORED, "--output", tmp_path / "card.html", "--check")
    assert result.exit_code == 1 and "Verdict: not validated" in result.stdout
    page = opened(browser, tmp_path / "card.html")
    assert page.inner_text("#headline strong") == "Not validated"
    for stage in stages_of(open_run(STORED)):
        assert page.locator(f"#{stage} table").count(), stage
        assert stage == "sensitivity" or page.locator(f"#{stage} figure").count(), stage
    assert "Zhang & Luck" in page.inner_text("#plan")


def every_level(rng, design, replication):
    rows = [
        each | {"term": each["term"].replace("kappa", HOSTILE)}
        for each in normal_cell(rng, design, replication)
    ]
    rows.append(row("gap", "effect", 0.3, rng.normal(0.3, 0.1), 0.1))
    for estimator, mean in {"model": 0.5, "point": 0.3}.items():
        rows.append(row("a ~ b", "cor", 0.5, rng.normal(mean, 0.1), 0.1, estimator=estimator))
    return rows


def test_labels_stay_text(browser, bmmtools, tmp_path):
    grid = {"n_subjects": [10], "n_trials": [30, 90], "group": [HOSTILE, "b"]}
    validation = {"owner": HOSTILE, "reasons": {"kappa": f"`{HOSTILE}`"}}
    plan = {"validation": validation, "targets": [{"r_low": 0.8}], "model": f"{HOSTILE}.py"}
    make_run(tmp_path, grid, 5, every_level, **plan)
    (tmp_path / "plan.yaml").write_text(f"# </pre>{HOSTILE}")
    assert bmmtools("report", tmp_path, "--figures", tmp_path / "figures").exit_code == 0
    names = {file.stem for file in (tmp_path / "figures").iterdir()}
    assert {"recovery", "design-r", "design-power", "correlations", "tradeoffs"} <= names
    page = opened(browser, tmp_path / "card.html")
    assert not page.locator("script").count()
    assert page.inner_text("#headline code") == "bmmtools init MODEL --full"
    for place in (
        "h1",
        ".meta",
        "#verdicts",
        "#recovery ul",
        "#recovery table",
        "#plan table",
        "pre",
    ):
        assert HOSTILE in "".join(page.locator(place).all_inner_texts()), place
    assert sum(HOSTILE in text for text in figure_texts(page.content())) >= 4
    texts = {
        format: bmmtools("summarize", tmp_path, "--table", "verdicts", "--format", format).stdout
        for format in ("latex", "markdown", "csv")
    }
    assert r"x()\textless{}/script\textgreater{}\&\%\_\$" in texts["latex"]
    assert r"x()\</script\>\&%\_\$" in texts["markdown"]
    assert not re.search(r'(^|,)"?=', texts["csv"], re.MULTILINE)


def test_a_run_without_results_has_a_card(tmp_path):
    folder = open_run(shutil.copytree(STORED, tmp_path / "run", ignore=lambda *_: ["cells"]))
    card = build_card(folder)
    assert card.judgement.headline == "incomplete" and "No stage has results yet" in card.html


def test_a_run_whose_fits_all_failed_has_a_card(tmp_path):
    def failed(rng, design, replication):
        kept = ("fit", "term", "level", "id", "estimator", "link", "true_value")
        facts = {"status": "error", "converged": False, "error": "no luck"}
        return [{x: y.get(x) for x in kept} | facts for y in normal_cell(rng, design, replication)]

    grid = {"n_subjects": [5], "n_trials": [30]}
    card = build_card(make_run(tmp_path, grid, 6, failed, targets=[{"r_low": 0.8}]))
    assert card.judgement.reason == "Failed: computation." and "no luck" in card.html
    assert not card.plots


def test_the_card_overwrites_only_web_pages(bmmtools, study):
    with pytest.raises(InputError, match=r"with \.html"):
        bmmtools("report", study.path, "--output", study.path / "run.json")
