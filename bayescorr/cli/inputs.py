"""From the command's files and options to the arguments of a fit."""

import argparse
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
import xarray as xr

import bayescorr as bc
from bayescorr.cli.clashes import refuse_clashes
from bayescorr.cli.columns import (
    MOST_GROUPS,
    Columns,
    compared_groups,
    design_columns,
    paired_subjects,
)
from bayescorr.data.covariates import aligned
from bayescorr.data.frames import as_frame, sample_annotations, without_codes
from bayescorr.data.guards.sequencing import required_marginals
from bayescorr.data.labels import as_labels, positions
from bayescorr.messages import listing, warn
from bayescorr.reading.files import distinct_names, read_anndata
from bayescorr.results.labelling import shown_names
from bayescorr.results.network import checked_annotations

PASSED_ON = (
    *("marginals", "n", "correlation", "level", "independent", "draws", "cores", "linear"),
    *("parent", "measure", "given", "zeros", "order", "scale", "causes", "factors", "eta"),
)


class MissingCodes(NamedTuple):
    """Those of ``--missing``. A number may be a code in one column, and a real day in another."""

    given: list[float | str] | None
    words: list[str]
    numbers: list[float]

    @classmethod
    def of(cls, options: argparse.Namespace) -> Self:
        """From the command's words."""
        if options.missing is None:
            return cls(None, [], [])
        given = [_number_or_word(code) for code in options.missing]
        words = [code for code in given if isinstance(code, str)]
        return cls(given, words, [code for code in given if not isinstance(code, str)])


@dataclass(frozen=True)
class Inputs:
    """All that was read. Whatever is ``by_sample`` has a row for each row of the data."""

    data: Any  # a DataFrame, or an AnnData of counts
    keywords: dict[str, Any]
    by_sample: dict[str, pd.DataFrame]
    traits: pd.DataFrame | None
    compared: dict[str, np.ndarray]  # the rows of each group, by its name
    compared_by: pd.DataFrame | None  # the column that makes those groups
    subjects: pd.Series | None  # whose each sample is, where the groups are paired
    second_study: pd.DataFrame | None
    annotations: pd.DataFrame | None
    labels: pd.Series | None  # the name to show for each variable

    @classmethod
    def of(cls, options: argparse.Namespace) -> Self:
        """Read every file, so that a fault in any is found before the fit."""
        refuse_clashes(options)
        codes = MissingCodes.of(options)
        data, obs = _table(options, codes.words)
        files = {
            name: _sheet(getattr(options, name), options.encoding, codes.words)
            for name in ("sample_sheet", "covariates", "traits")
        }
        sheets = [sheet for sheet in files.values() if sheet is not None]
        columns = Columns(data, obs, sheets, codes.numbers)
        by_sample = design_columns(options, columns)
        compared, compared_by, subjects = _comparison(options, columns)
        traits, covariates = _traits_and_covariates(options, columns, files)
        if covariates is not None:
            by_sample["covariates"] = covariates
        if vars(options).get("against"):
            against = _normalized_if_raw(_further_table(options.against, options), options)
            by_sample["against"] = aligned(against, columns.samples, partial=True)

        names = columns.variables
        dropped = names.isin([*names[positions(options.exclude, names)], *columns.in_table])
        if isinstance(data, pd.DataFrame):
            data = without_codes(data.loc[:, ~dropped], codes.numbers)
        else:
            data = data[:, ~dropped]
        keywords, libraries = _keywords(options, data, codes), _libraries(options, names)
        every_name = names.append(by_sample["against"].columns) if "against" in by_sample else names
        labels, notes = _annotations(options, every_name)
        data, second = _normalized(data, options, libraries), None
        if options.replicate:
            adjusted_for = by_sample.get("covariates", pd.DataFrame())
            second = _second_study(options, names[dropped], libraries, adjusted_for, sheets)
            if labels is not None:
                second = second.rename(columns=labels)
        comparison = compared, compared_by, subjects
        return cls(data, keywords, by_sample, traits, *comparison, second, notes, labels)

    def fit(self, command: str, rows: np.ndarray | None = None, **keywords: Any) -> xr.DataTree:
        """The command's model, for all samples or for those of a group."""
        data, by_sample = (self.data, self.by_sample) if rows is None else self._of_group(rows)
        fit = getattr(bc, f"fit_{command}")(data, **self.keywords | by_sample | keywords)
        return fit if self.labels is None else bc.relabel(fit, self.labels)

    def _of_group(self, rows: np.ndarray) -> tuple[Any, dict[str, pd.DataFrame]]:
        """The data and all that is by sample, for one of the compared groups."""
        by_sample = dict(self.by_sample)
        if self.keywords.get("time"):  # Rows are numbered first, so that other groups leave gaps.
            subject = np.zeros(len(self.data), int)
            if "groups" in by_sample:
                subject = pd.factorize(by_sample["groups"].iloc[:, 0])[0]
            places = pd.Series(subject, self.data.index).groupby(subject).cumcount()
            by_sample["time"] = places.to_frame("time")
        data, by_sample = self.data[rows], {name: x[rows] for name, x in by_sample.items()}
        if "covariates" in by_sample and self.compared_by is not None:
            others = by_sample.pop("covariates").drop(
                columns=list(self.compared_by), errors="ignore"
            )
            if others.shape[1]:
                by_sample["covariates"] = others
        if self.subjects is not None:
            labels = as_labels(self.subjects[rows])
            data = data.set_axis(labels)
            by_sample = {name: x.set_axis(labels) for name, x in by_sample.items()}
        return data, by_sample

    def group_fits(self, command: str, **keywords: Any) -> dict[str, xr.DataTree]:
        """A fit of each compared group. They are the likelier to be refused, and so come first."""
        fits = {}
        for name, rows in self.compared.items():
            try:
                fits[name] = self.fit(command, rows, **keywords)
            except ValueError as error:
                raise ValueError(f"In the group {name}: {error}") from None
        return fits

    @property
    def grouping(self) -> pd.Series | None:
        """What to draw the eigengenes by: the compared column, or the first trait of few groups."""
        sheets = [x for x in (self.compared_by, self.traits) if x is not None]
        columns = (column for sheet in sheets for _, column in sheet.items())
        return next((x for x in columns if 1 < x.nunique() <= MOST_GROUPS), None)


def _keywords(options: argparse.Namespace, data: Any, codes: MissingCodes) -> dict[str, Any]:
    """The fit's keywords that do not depend on which samples it has."""
    given = vars(options)
    keywords = {name: given[name] for name in PASSED_ON if name in given}
    keywords |= {"random_seed": options.seed, "progressbar": not options.quiet}
    if codes.numbers or codes.given == []:
        keywords["missing"] = codes.numbers
    if options.time == []:
        keywords["time"] = True
    if not isinstance(data, pd.DataFrame):
        keywords["layer"] = options.layer
    if given.get("prior_edges"):
        keywords["prior_edges"] = _prior_edges(options.prior_edges)
    return keywords


def _comparison(
    options: argparse.Namespace, columns: Columns
) -> tuple[dict[str, np.ndarray], pd.DataFrame | None, pd.Series | None]:
    """The rows of each compared group, the column that makes them, and the paired subjects."""
    if not options.compare:
        return {}, None, None
    name = options.compare[0]
    groups, column = compared_groups(columns, *options.compare), columns.named([name], partial=True)
    columns.taken.discard(name)  # It is still a trait, or a covariate.
    subjects = paired_subjects(columns, options.paired, groups) if options.paired else None
    return groups, column, subjects


def _traits_and_covariates(
    options: argparse.Namespace, columns: Columns, files: dict[str, pd.DataFrame | None]
) -> tuple[pd.DataFrame | None, pd.DataFrame | None]:
    """A covariate is not a trait too, for nothing of it would be left."""
    traits = columns.chosen(options.trait_columns, files["traits"], partial=True)
    covariates = columns.chosen(options.covariate_columns, files["covariates"])
    if covariates is None:
        return traits, None
    if traits is not None:
        traits = traits.drop(columns=covariates.columns, errors="ignore")
        traits = traits if traits.shape[1] else None
    categorical = covariates.columns[positions(options.categorical or [], covariates.columns)]
    return traits, covariates.astype(dict.fromkeys(categorical, "category"))


def _libraries(options: argparse.Namespace, names: pd.Index) -> list[np.ndarray] | None:
    """The names of each library's variables."""
    if not options.libraries:
        return None
    return np.split(names.to_numpy(), np.sort(positions(options.libraries, names)))


def _annotations(
    options: argparse.Namespace, names: pd.Index
) -> tuple[pd.Series | None, pd.DataFrame | None]:
    """The name to show for each variable, and the other annotations by those names."""
    notes = _sheet(options.annotations, options.encoding, None)
    if notes is None:
        return None, None
    notes = checked_annotations(notes, names)
    if not options.label:
        return None, notes
    labels = shown_names(notes.iloc[:, positions(options.label, notes.columns)[0]], names)
    notes = notes.drop(columns=options.label).assign(**{"name in the file": names})
    return labels, notes.rename(labels)


def _table(options: argparse.Namespace, codes: list | None) -> tuple[Any, pd.DataFrame]:
    """The data, and what the file itself says of its samples. Raw counts stay sparse."""
    if options.file.suffix == ".h5ad" and options.samples is None:
        cells = _cells(options.file)
        return cells if options.marginals == "counts" else as_frame(cells, options.layer), cells.obs
    if options.layer is not None:
        raise ValueError("--layer is for a whole h5ad file.")
    how = {
        x: getattr(options, x) for x in ("variables", "sheet", "sep", "decimal", "encoding", "long")
    }
    samples = options.samples
    how["samples"] = samples[0] if samples and len(samples) == 1 else samples
    table = bc.read_table(options.file, missing=codes, **how)
    return table, sample_annotations(table)


def _cells(path: Path) -> Any:
    """An h5ad file whose variables have distinct names."""
    cells = read_anndata(path)
    cells.var_names = distinct_names(cells.var_names)
    return cells


def _second_study(
    options: argparse.Namespace,
    dropped: pd.Index,
    libraries: list[np.ndarray] | None,
    covariates: pd.DataFrame,
    sheets: list[pd.DataFrame],
) -> pd.DataFrame:
    """Its variables, prepared as the first study's were, and beside them its own covariates."""
    if options.replicate.suffix == ".h5ad":
        cells = _cells(options.replicate)
        table, obs = as_frame(cells, options.layer), cells.obs
    else:
        table = _further_table(options.replicate, options)
        obs = sample_annotations(table)
    sheets = [x for x in sheets if table.index.isin(x.index).all()]
    absent = [x for x in covariates if not any(x in y for y in (*sheets, obs, table))]
    if absent:
        raise ValueError(
            f"The second study needs the covariates too: {listing(absent)}. Give them as columns "
            f"of {options.replicate.name}, or add its samples to the sample sheet."
        )
    own = Columns(table, obs, sheets, []).named(list(covariates))
    own = own.astype(dict.fromkeys(covariates.select_dtypes("category"), "category"))
    values = _normalized(table.drop(columns=[*dropped, *own], errors="ignore"), options, libraries)
    return values.assign(**{str(k): x.array for k, x in aligned(own, values.index).items()})


def _prior_edges(path: Path) -> pd.DataFrame:
    """The ends are names, even if they look like numbers."""
    table = pd.read_csv(
        path, sep=None, engine="python", dtype=str, na_filter=False, encoding="utf-8-sig"
    )
    for name in table.columns[2:].difference(["source", "target"]):
        with suppress(ValueError):
            table[name] = pd.to_numeric(table[name])
    return table


def _further_table(path: Path, options: argparse.Namespace) -> pd.DataFrame:
    """It is long if it has the columns that --long names."""
    how: dict[str, Any] = {"variables": options.variables, "encoding": options.encoding}
    how["missing"] = MissingCodes.of(options).given
    if options.long:
        with suppress(ValueError):
            return bc.read_table(path, long=options.long, **how)
    return bc.read_table(path, **how)


def _normalized_if_raw(against: pd.DataFrame, options: argparse.Namespace) -> pd.DataFrame:
    """The second table may be of the same kind as the first, or may hold traits."""
    if not (options.counts or options.intensities) or any(
        x.kind not in "iuf" for x in against.dtypes
    ):
        return against
    try:
        required_marginals(against.to_numpy(float), np.ones((len(against), 1)), against.columns)
    except ValueError:
        warn(f"{options.against.name} looks raw too, and was normalised by itself.")
        return _normalized(against, options, None)
    return against


def _normalized(data: Any, options: argparse.Namespace, libraries: list[np.ndarray] | None) -> Any:
    """``libraries`` has the names of each one's variables, as the first table ordered them."""
    if not (options.counts or options.intensities):
        return data
    if options.intensities:
        return bc.normalize_intensities(data)
    if libraries is None:
        return bc.normalize_counts(data)
    parts = [data.loc[:, data.columns.isin(x)] for x in libraries]
    return bc.normalize_counts([x for x in parts if x.shape[1]])


def _sheet(path: Path | None, encoding: str | None, codes: list | None) -> pd.DataFrame | None:
    if path is None:
        return None
    return bc.read_table(path, variables="columns", encoding=encoding, missing=codes)


def _number_or_word(code: str) -> float | str:
    with suppress(ValueError):
        return float(code)
    return code
