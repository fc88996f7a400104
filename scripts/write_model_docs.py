"""Rewrites docs/models.md from the model classes."""

from pathlib import Path

from bmmtools_cli.report.catalogue import manual_page

(Path(__file__).parents[1] / "docs" / "models.md").write_text(manual_page(), encoding="utf-8")
