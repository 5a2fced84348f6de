"""``bayescorr hierarchy`` and ``bayescorr selection``."""

import argparse
import logging
import shlex
import tempfile
import warnings
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any

from bayescorr.cli.inputs import Inputs
from bayescorr.cli.outputs import ALWAYS, OPTIONAL, write_results
from bayescorr.cli.study import Study
from bayescorr.data.design import MIN_SAMPLES
from bayescorr.keywords import Cluster
from bayescorr.messages import DataWarning, printable, require_count, with_intervals
from bayescorr.numerics.threads import one_blas_thread
from bayescorr.pairwise.blocks import Workers
from bayescorr.posteriors.query import Query, check_thresholds
from bayescorr.reading.files import import_extra
from bayescorr.registry import posterior_of

SHOWN_EDGES = 10


def analyse(options: argparse.Namespace) -> None:
    """Read, fit, write and report."""

    def say(*lines: str) -> None:
        if not options.quiet:
            print(*map(printable, lines), sep="\n", flush=True)

    if options.quiet:
        logging.getLogger("bayescorr").setLevel(logging.ERROR)
    check_thresholds(options.min_strength, options.fdr)
    require_count(1, cores=1 if options.cores is None else options.cores)
    require_count(MIN_SAMPLES + 1, plan=min(options.plan or [MIN_SAMPLES + 1]))
    _require_writable(options.out)
    results = {(options.out / name).resolve() for name in (*ALWAYS, *OPTIONAL)}
    for path in vars(options).values():
        if isinstance(path, Path) and path.resolve() in results:
            raise ValueError(f"The results would replace {path}, an input. Choose another --out.")
    facts: list[str] = []
    # Our own threads share the cores, and those of BLAS would only spin beside them.
    with one_blas_thread(), _noting(facts), _cluster(vars(options).get("scheduler")) as client:
        inputs = Inputs.of(options)
        samples, variables = inputs.data.shape
        facts.append(f"Read {samples} samples x {variables} variables from {options.file.name}.")
        say(facts[-1])
        where = {"client": client} if client else {}
        with warnings.catch_warnings(action="ignore", category=DataWarning):  # Said by group below.
            groups = inputs.group_fits(options.command, **where)
        fit = inputs.fit(options.command, None, **where)
        posterior = posterior_of(fit, workers=Workers(client, options.cores, not options.quiet))
        query = Query(posterior, options.min_strength, fdr=options.fdr)
        study = Study(
            query,
            options.file.name,
            facts,
            inputs.traits,
            groups,
            inputs.annotations,
            bool(options.paired),
            inputs.second_study,
            options.plan,
            inputs.grouping,
            "counts" if options.counts else "intensities" if options.intensities else None,
            _without_paths(options),
        )
        verdict, summary = study.verdict, _summary(study)
        written = write_results(study, options.out, options.format, client)
    if study.problems and (options.quiet or verdict.ok):
        advice = f"Run it again with --draws {4 * options.draws}."
        warnings.warn(f"Not converged. {study.problems[-1]} {advice}", stacklevel=1)
    verdict = replace(verdict, problems=study.problems, noted=verdict.noted + study.explained)
    say("", *verdict.lines()[: -1 if study.verdict.ok else None], "", *summary, "", *written)


def _without_paths(options: argparse.Namespace) -> str:
    """The command as it was typed, for a report that is to be mailed."""
    paths = {x for x in vars(options).values() if isinstance(x, Path)}

    def shown(word: str) -> str:
        flag, _, value = word.partition("=") if word.startswith("--") else ("", "", word)
        if not value or Path(value) not in paths:
            return word
        return f"{flag}={Path(value).name}" if flag else Path(value).name

    return f"bayescorr {shlex.join(map(shown, options.typed))}"


def _summary(study: Study) -> list[str]:
    query = study.query
    lines = []
    if query.edge_count:
        top = with_intervals(query.frame(*query.top(SHOWN_EDGES)).drop(columns="q_among"))
        top[["source", "target"]] = top[["source", "target"]].map(printable)
        lines += top.to_string(index=False, float_format="{:.3f}".format).split("\n")
    return lines + study.findings


@contextmanager
def _noting(facts: list[str]) -> Iterator[None]:
    """What is said about the data goes into the report too."""
    show = warnings.showwarning

    def note(message: Warning | str, category: type[Warning], *where: Any) -> None:
        if str(message) not in facts:
            if issubclass(category, DataWarning):
                facts.append(str(message))
            show(message, category, *where)

    with warnings.catch_warnings():
        warnings.showwarning = note  # type: ignore[assignment]
        yield


def _require_writable(out: Path) -> None:
    """Find out before the fit, and without making the folder."""
    nearest = next(path for path in (out, *out.absolute().parents) if path.exists())
    if not nearest.is_dir():
        raise NotADirectoryError(f"--out needs a folder, but {nearest} is a file.")
    tempfile.TemporaryFile(dir=nearest).close()


def _cluster(address: str | None) -> AbstractContextManager[Cluster]:
    return nullcontext() if address is None else import_extra("distributed", "dask").Client(address)
