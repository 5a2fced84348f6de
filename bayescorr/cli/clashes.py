"""Options that do not go together, found before anything is read or fitted."""

import argparse
from itertools import combinations, product

from bayescorr.rows import terms

# The first option has no meaning without the second.
NEEDS = [
    ("paired", "compare"),
    ("label", "annotations"),
    ("libraries", "counts"),
    ("categorical", "covariates"),
    ("linear", "covariates"),
]
RAW = "--marginals counts"
CLASHES = [
    ("counts", "intensities", "a table is one or the other"),
    *[(RAW, x, "it takes the counts as they are") for x in ("counts", "intensities")],
    *[("n", x, "a matrix has no samples") for x in ("compare", "counts", "intensities")],
]
# The term that an option adds to the row model, and the analyses that an option asks for.
TERMS = {
    RAW: terms.RawCounts,
    "n": terms.Matrix,
    "weights": terms.Weights,
    "groups": terms.WithinSubjects,
    "time": terms.WithinSubjects,
    "against": terms.TwoTables,
}
ANALYSES = {
    "traits": ["module_traits"],
    "compare": ["differences"],
    "paired": ["paired=True"],
    "replicate": ["replication", "A second table"],
    "plan": ["plan"],
}
# A column can be in only one of these. That of --compare may also be a trait or a covariate.
ROLES = ("groups", "time", "weights", "depth", "covariate_columns", "trait_columns")


def refuse_clashes(options: argparse.Namespace) -> None:
    """Name the first two options that cannot both be obeyed."""
    values = vars(options)
    given = {name for name, x in values.items() if x is not None and x is not False}
    if options.marginals == "counts":
        given.add(RAW)
    given |= {f"{x}s" for x in ("trait", "covariate") if f"{x}_columns" in given}
    for a, b in NEEDS:
        if a in given and b not in given:
            raise ValueError(f"{_flag(a)} needs {_flag(b)}.")
    for a, b, reason in CLASHES:
        if {a, b} <= given:
            raise ValueError(f"{_flag(a)} cannot be combined with {_flag(b)}: {reason}.")
    for a, b in product(ANALYSES, TERMS):
        refused = terms.refused_analyses(TERMS[b], ANALYSES[a])
        if refused and {a, b} <= given:
            why = TERMS[b].refusal(refused[0])
            raise ValueError(
                f"{_flag(a)} cannot be combined with {_flag(b)}: it {why}. {TERMS[b].way_on}"
            )
    columns = {
        x: {values[x]} if isinstance(values[x], str) else set(values[x])
        for x in ROLES
        if x in given
    }
    pairs = [*combinations(columns, 2)]
    columns["compare"] = set((options.compare or [])[:1])
    pairs += [("compare", x) for x in ("groups", "weights", "depth") if x in columns]
    for a, b in pairs:
        for name in sorted(columns[a] & columns[b]):
            raise ValueError(f"{name!r} is named by both {_flag(a)} and {_flag(b)}. Choose one.")


def _flag(name: str) -> str:
    return name if name == RAW else f"--{name.replace('_', '-')}"
