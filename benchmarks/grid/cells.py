"""The cells of the grid: a covering design, and the combinations that are worth a name."""

from collections import Counter
from dataclasses import dataclass
from itertools import combinations, product

from bayescorr.rows import terms
from grid.compositions import COMPOSITIONS
from grid.designs import DESIGNS
from grid.real_rows import SEEN, UNSEEN
from grid.single_cells import SINGLE_CELLS

MODELS = ("hierarchy", "selection")
NETWORK = ("pairs", "edges", "evidence")
ONE_FIT = (*NETWORK, "centrality", "prediction")
SECOND_STUDY = ("replication", "plan")
FURTHER_FITS = (("traits",), ("differences", "test"))
FACTORS = {
    "design": tuple(DESIGNS)[:11],
    "margin": ("normal", "skewed", "five levels", "binary", "floor"),
    "model": MODELS,
    "truth": ("none", "sparse", "modules", "factors"),
    "missing": ("none", "completely at random", "at random", "whole rows"),
    "outputs": (ONE_FIT, *(ONE_FIT + further for further in FURTHER_FITS)),
}


@dataclass(frozen=True)
class Cell:
    """One way to make tables, the model that is fitted to them, and the outputs that are judged."""

    model: str
    truth: str = "sparse"
    margin: str = "normal"
    missing: str = "none"
    design: str = "independent"
    n: int = 150  # A design with subjects or times has its own number of rows.
    p: int = 15
    outputs: tuple[str, ...] = ONE_FIT
    tables: int = 4


def covering() -> list[Cell]:
    """Cells in which every level of each factor meets every level of each other factor.

    Each pair of levels that has not met yet gets a cell. Its other levels are those that bring the
    most new pairs; ties go to the cheaper outputs, and then to the pairs that have met least often.
    """
    met: Counter = Counter()

    def pairs(levels: dict) -> list[tuple]:
        return list(combinations(levels.items(), 2))

    def cost(levels: dict) -> tuple[int, bool, int]:
        counts = [met[pair] for pair in pairs(levels)]
        return -counts.count(0), levels["outputs"] != ONE_FIT, sum(counts)

    cells = []
    for one, other in combinations(FACTORS, 2):
        for a, b in product(FACTORS[one], FACTORS[other]):
            if not met[(one, a), (other, b)]:
                choices = product(*(FACTORS | {one: (a,), other: (b,)}).values())
                best = min((dict(zip(FACTORS, x, strict=True)) for x in choices), key=cost)
                met.update(pairs(best))
                cells.append(Cell(**best, p=12))
    return cells


def named() -> list[Cell]:
    """Cells with one difficulty each, which tell a miss's cause, and common combinations."""
    alone = [
        *({"truth": truth} for truth in ("none", "sparse")),
        *({"truth": truth, "p": 30} for truth in ("modules", "factors")),
        {"margin": "five levels"},
        {"truth": "modules", "missing": "at random"},
        {"missing": "at random"},
        {"truth": "strong pairs", "missing": "at random, always", "n": 400, "p": 12},
        {"truth": "modules", "outputs": ("traits", "differences", "test")},
    ]
    networks = [
        {"margin": "binary"},
        {"margin": "heavy tails"},
        {"design": "between, two visits", "truth": "none"},
        {"design": "between, covariates", "missing": "completely at random"},
        {"design": "within, covariates", "missing": "completely at random"},
        {"design": "within, unbalanced"},
        {"design": "within, unbalanced", "missing": "whole rows"},
        {"design": "within, two visits", "margin": "five levels"},
        {"design": "series"},
        {"design": "series", "missing": "whole rows"},
        {"design": "series, two lags"},
        {"design": "random walks"},
        {"design": "panel"},
        {"design": "uneven times"},
        {"design": "survey weights"},
        {
            "design": "survey weights, covariates",
            "margin": "five levels",
            "missing": "completely at random",
        },
        {"design": "between, noisy visits", "truth": "none"},
        *(
            {"truth": "strong pairs", "p": 12} | levels
            for levels in (
                {"design": "within, covariates", "missing": "completely at random"},
                {"design": "within, two visits", "margin": "five levels"},
            )
        ),
    ]
    lags = [
        {"design": "diaries", "margin": "five levels"},
        {"design": "series, cross lags"},
        {"design": "three waves"},
    ]
    both = alone + [levels | {"outputs": NETWORK} for levels in networks]
    test = {"truth": "modules", "p": 10, "outputs": ("test",), "tables": 20}
    return [
        *(Cell(model, **levels) for levels in both for model in MODELS),
        *(Cell("hierarchy", **levels, p=12, outputs=NETWORK) for levels in lags),
        *(Cell("selection", **levels, p=12, outputs=(*NETWORK, "lagged")) for levels in lags),
        Cell("hierarchy", "modules", design="undeclared donors", outputs=("traits",), tables=6),
        *(
            Cell(model, "modules", "five levels", p=10, outputs=("paired",), tables=10)
            for model in MODELS
        ),
        Cell("hierarchy", "modules", n=30, p=30, outputs=(*SECOND_STUDY, "gene_sets"), tables=20),
        Cell("selection", n=60, p=10, outputs=SECOND_STUDY, tables=6),
        Cell("selection", margin="binary", **test),
        Cell("selection", margin="five levels", **test),
        Cell("selection", margin="shifted levels", **test),
    ]


# A table that has each term of the row model, and the output that judges each analysis.
TERMS = {
    terms.Means: {"design": "covariates"},
    terms.MissingCells: {"missing": "at random"},
    terms.Ranks: {"margin": "five levels"},
    terms.WithinSubjects: {"design": "panel, gaps, covariates"},
    terms.BetweenSubjects: {"design": "between, noisy visits"},
    terms.Weights: {"design": "survey weights"},
}
ANALYSES = {
    "modules": "modules",
    "preservation": "gene_sets",
    "module_traits": "traits",
    "differences": "differences",
    "difference_test": "test",
    "replication": "replication",
    "predict": "prediction",
}


def by_term() -> list[Cell]:
    """Each term under both models, with every analysis that it does not refuse."""
    cells = []
    for (term, levels), model in product(TERMS.items(), MODELS):
        allowed = [output for name, output in ANALYSES.items() if not term.refusal(name)]
        outputs = (*allowed, "centrality_differences")
        cells.append(Cell(model, "modules", **levels, outputs=outputs, tables=6))
    return cells


def few_samples() -> list[Cell]:
    """The hierarchy's own ground: many variables in few samples."""
    truths = ("none", "small modules", "factors")
    return [
        Cell("hierarchy", truth, n=n, p=100, outputs=NETWORK, tables=6)
        for truth, n in product(truths, (10, 20))
    ]


def sequencing() -> list[Cell]:
    """Compositions, which go through ``normalize_counts``, and the raw counts of single cells."""
    shapes = dict.fromkeys(COMPOSITIONS, (150, 30)) | dict.fromkeys(SINGLE_CELLS, (1500, 120))
    shapes |= dict.fromkeys(("bulk counts", "log TPM"), (60, 120))
    return [
        Cell("hierarchy", "small modules", margin, n=n, p=p, outputs=NETWORK[:2], tables=3)
        for margin, (n, p) in shapes.items()
    ]


def real(names: list[str]) -> list[Cell]:
    """Rows of real tables. The table's name stands in the place of a truth."""
    return [
        Cell(model, name, "real", n=n, p=0, outputs=("real rows",), tables=3)
        for name, n, model in product(names, (100, 300), MODELS)
    ]


PARTS = {
    "named": named,
    "terms": by_term,
    "real": lambda: real(list(SEEN)),
    "few-samples": few_samples,
    "sequencing": sequencing,
    "covering": covering,
    "unseen": lambda: real(list(UNSEEN)),
}
