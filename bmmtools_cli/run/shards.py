"""Dividing a run among processes that share nothing but its folder."""

import re
from dataclasses import dataclass

from bmmtools_cli.errors import InputError
from bmmtools_cli.stages.cell import Cell


@dataclass(frozen=True)
class Shard:
    number: int  # from 1
    total: int

    @classmethod
    def parse(cls, text: str) -> Shard:
        match = re.fullmatch(r"([0-9]{1,9})/([0-9]{1,9})", text.strip())
        if not match or not 1 <= int(match[1]) <= int(match[2]):
            raise InputError(f"--shard is '{text}', but must be i/n with i from 1 to n, as in 2/8.")
        return cls(int(match[1]), int(match[2]))

    def select(self, cells: list[Cell]) -> list[Cell]:
        """Cells are dealt out design by design, so each shard gets its share of the slow ones."""
        by_design = sorted(range(len(cells)), key=lambda i: (cells[i].stage, str(cells[i].design)))
        return [cells[i] for i in sorted(by_design[self.number - 1 :: self.total])]
