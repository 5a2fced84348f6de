"""``report.html``: one page that needs no other file and no network."""

from base64 import b64encode
from importlib.metadata import version
from platform import python_version

import jinja2
import pandas as pd

from bayescorr.cli.figures import Picture
from bayescorr.cli.methods import methods
from bayescorr.cli.study import Study
from bayescorr.convergence import NO_CAUTION
from bayescorr.messages import counted, printable, with_intervals
from bayescorr.plots.style import STRENGTH_NAMES
from bayescorr.posteriors.base import HasGraph
from bayescorr.registry import posterior_of

SHOWN_ROWS = 20
NAMED_MEMBERS, NOTES = 6, 4
HUB_COLUMNS = ("module", "degree", "expected_degree", "strength", "strength_low", "strength_high")
LIBRARIES = ("bayescorr", "pymc", "arviz", "numpy", "scipy", "numba")


def report(study: Study, pictures: dict[str, Picture], files: list[str]) -> str:
    """The page. The template escapes every value."""
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("bayescorr.cli", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {
        "cell": _cell,
        "counted": counted,
        "readable": _readable,
        "base64": lambda png: b64encode(png).decode(),
    }
    query, posterior, other = study.query, study.query.posterior, study.other_level
    versions = [f"Python {python_version()}", *(f"{x} {version(x)}" for x in LIBRARIES)]
    edges = query.frame(*query.top(SHOWN_ROWS)).drop(columns="q_among")
    hubs = study.hubs.filter([*HUB_COLUMNS, "name in the file"]).head(SHOWN_ROWS)
    if (
        study.annotations is not None
        and study.annotations.shape[1]
        and "name in the file" not in hubs
    ):
        hubs = hubs.join(study.hubs.iloc[:, -study.annotations.shape[1] :].iloc[:, :NOTES])
    return templates.get_template("report.html").render(
        study=study,
        query=query,
        posterior=posterior,
        has_graph=isinstance(posterior, HasGraph),
        left_out=posterior.rows.left_out,
        measure=STRENGTH_NAMES[posterior.strength],
        cautions=study.explained + study.verdict.cautions,
        no_caution=NO_CAUTION,
        fitted=posterior.rows.described(),
        group_rows={name: posterior_of(fit).rows for name, fit in study.groups.items()},
        methods=methods(study),
        pictures=pictures,
        edges=edges,
        other_edges=other and other.frame(*other.top(SHOWN_ROWS)).drop(columns="q_among"),
        hubs=hubs.reset_index(),
        modules=_module_summary(study.modules).head(2 * SHOWN_ROWS),
        files=files,
        versions=versions,
        rows=SHOWN_ROWS,
    )


def _module_summary(modules: pd.DataFrame) -> pd.DataFrame:
    summary = modules.reset_index().groupby("module")
    return summary.agg(
        size=("variable", "size"),
        stability=("stability", "mean"),
        most_central_members=("variable", lambda names: ", ".join(names[:NAMED_MEMBERS])),
    ).reset_index()


def _readable(table: pd.DataFrame) -> pd.DataFrame:
    """A column that is the same in every row is left out, if it is one of bookkeeping."""
    same = [x for x in ("n", "settled", "q_among") if x in table and table[x].nunique() < 2]
    return with_intervals(table.drop(columns=same))


def _cell(value: object) -> str:
    if pd.isna(value):
        return ""
    if isinstance(value, float):
        return f"{value:,.{0 if abs(value) >= 100 else 1 if abs(value) > 1 else 3}f}"
    return f"{value:,}" if isinstance(value, int) else printable(str(value))
