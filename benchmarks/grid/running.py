"""Run a cell's tables, and sum up each of its claims in one row."""

import re
import time
import warnings
import zlib
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from grid.asking import Refusal
from grid.cells import Cell
from grid.outputs import OUTPUTS, Claims, Trial
from grid.real_rows import real_rows
from grid.scoring import Figures, averaged, misses

LABELS = ("model", "truth", "margin", "missing", "design", "n", "p")


@dataclass(frozen=True)
class Settings:
    """What is the same for all cells of a run."""

    outputs: tuple[str, ...] = ()  # By default all of a cell's outputs are judged.
    keywords: dict[str, dict[str, Any]] = field(default_factory=dict)  # These are by model.
    folder: Path | None = None
    seed: int = 0


def questions(cell: Cell, number: int, settings: Settings) -> Callable[[str], Claims]:
    """A function that judges any output on one table. Both models get the same tables."""
    name = " ".join(str(getattr(cell, label)) for label in LABELS[1:])
    seed = [settings.seed, zlib.crc32(name.encode()), number]
    keywords = settings.keywords.get(cell.model, {})
    trial = cache(lambda: Trial(cell, seed, keywords))

    def judge(output: str) -> Claims:
        if output == "real rows":
            rng = np.random.default_rng(seed)
            return real_rows(rng, cell.model, cell.truth, cell.n, settings.folder, keywords)
        return OUTPUTS[output](trial())

    return judge


def first_sentence(error: Exception) -> str:
    return re.split(r"(?<=[.?])\s", str(error).strip())[0]


def run_cell(cell: Cell, settings: Settings) -> list[dict[str, Any]]:
    """One row for each claim. Its figures are those of the tables that got an answer."""
    start = time.process_time()
    outputs = [x for x in cell.outputs if x in (settings.outputs or cell.outputs)]
    answers: dict[str, dict[str, list[Figures]]] = {x: defaultdict(list) for x in outputs}
    refusals, crashes = defaultdict(list), defaultdict(list)
    for number in range(cell.tables):
        judge = questions(cell, number, settings)
        for output in outputs:
            try:
                with warnings.catch_warnings(action="ignore"):
                    claims = list(judge(output))
            except Refusal as error:
                refusals[output].append(first_sentence(error))
            except Exception as error:
                crashes[output].append(f"{type(error).__name__}: {first_sentence(error)}")
            else:
                for claim, figures in claims:
                    answers[output][claim].append(figures)
    rows = []
    for output in outputs:
        for claim, tables in (answers[output] or {"": []}).items():
            figures = averaged(tables)
            rows.append(
                {label: getattr(cell, label) for label in LABELS}
                | {"output": output, "claim": claim, "tables": len(tables)}
                | {"refused": len(refusals[output]), "crashed": len(crashes[output])}
                | {"misses": ", ".join(misses(figures))}
                | {"clear misses": ", ".join(misses(figures, errors=2))}
                | figures
                | {"message": next(iter(crashes[output] + refusals[output]), "")}
                | {"cell seconds": time.process_time() - start}
            )
    return rows
