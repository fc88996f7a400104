"""Published estimates from published data."""

import json

import numpy as np

from bmmtools_cli import api


def test_zhang_and_luck_across_set_sizes(shared_data, tmp_path):
    """Their Experiment 2, whose estimates are not hierarchical: agreement is not exact."""
    plan = {
        "model": "mixture2p",
        "conditions": {"set_size": {"levels": [1, 2, 3, 6]}},
        "fit": {"correlated": "none"},
        "data": {
            "file": str(shared_data / "zhang_luck_2008.csv"),
            "columns": {"id": "subID", "resp_error": "response_error", "set_size": "setsize"},
        },
    }
    (tmp_path / "plan.yaml").write_text(json.dumps(plan))
    folder = api.run(tmp_path / "plan.yaml", out=tmp_path / "run", workers=1)
    assert api.summarize(folder, table="fits")["converged"].all()
    table = api.summarize(folder, table="posterior", level="population")
    estimate = dict(zip(table["term"], table["estimate"], strict=True))
    kappa, thetat = (
        [estimate[f"{name}[{n}]"] for n in (1, 2, 3, 6)] for name in ("kappa", "thetat")
    )
    np.testing.assert_allclose(thetat, [0.99, 0.95, 0.83, 0.38], atol=0.03)
    np.testing.assert_allclose(np.degrees(1 / np.sqrt(kappa)), [13.9, 19.4, 21.9, 22.3], rtol=0.1)
