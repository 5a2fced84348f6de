"""From the command's files and options to the arguments of a fit."""

import argparse
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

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
        given = vars(options)
        codes = None if options.missing is None else list(map(_number_or_word, options.missing))
        # A number may be a missing code in a measurement, and a real subject or day.
        words = [x for x in codes or [] if isinstance(x, str)]
        numbers = [x for x in codes or [] if not isinstance(x, str)]
        data, obs = _table(options, words)
        files = {
            x: _sheet(given[x], options.encoding, words)
            for x in ("sample_sheet", "covariates", "traits")
        }
        sheets = [sheet for sheet in files.values() if sheet is not None]
        columns = Columns(data, obs, sheets, numbers)
        by_sample = design_columns(options, columns)
        compared = compared_groups(columns, *options.compare) if options.compare else {}
        compared_by = columns.named(options.compare[:1], partial=True) if options.compare else None
        columns.taken -= set((options.compare or [])[:1])  # It is still a trait, or a covariate.
        subjects = paired_subjects(columns, options.paired, compared) if options.paired else None
        traits = columns.chosen(options.trait_columns, files["traits"], partial=True)
        covariates = columns.chosen(options.covariate_columns, files["covariates"])
        if traits is not None and covariates is not None:  # Nothing of those would be left.
            traits = traits.drop(columns=covariates.columns, errors="ignore")
            traits = traits if traits.shape[1] else None
        if covariates is not None:
            chosen = covariates.columns[positions(options.categorical or [], covariates.columns)]
            by_sample["covariates"] = covariates.astype(dict.fromkeys(chosen, "category"))
        how = {"variables": options.variables, "encoding": options.encoding, "missing": codes}
        if given.get("against"):
            against = _normalized_if_raw(_further_table(options.against, options, how), options)
            by_sample["against"] = aligned(against, columns.samples, partial=True)

        names = columns.variables
        dropped = names.isin([*names[positions(options.exclude, names)], *columns.in_table])
        data = (
            without_codes(data.loc[:, ~dropped], numbers)
            if isinstance(data, pd.DataFrame)
            else data[:, ~dropped]
        )
        keywords = _keywords(options, data) | (
            {"missing": numbers} if numbers or codes == [] else {}
        )
        starts = np.sort(positions(options.libraries or [], names))
        libraries = np.split(names.to_numpy(), starts) if options.libraries else None
        dropped_names = names[dropped]
        names = names.append(by_sample["against"].columns) if "against" in by_sample else names
        if (notes := _sheet(options.annotations, options.encoding, None)) is not None:
            notes = checked_annotations(notes, names)
        data, second = _normalized(data, options, libraries), None
        if options.replicate:
            covariates = by_sample.get("covariates", pd.DataFrame())
            second = _second_study(options, how, dropped_names, libraries, covariates, sheets)
        labels = None
        if notes is not None and options.label:
            labels, notes = _labelled(notes, options.label, names)
            second = None if second is None else second.rename(columns=labels)
        return cls(
            data,
            keywords,
            by_sample,
            traits,
            compared,
            compared_by,
            subjects,
            second,
            notes,
            labels,
        )

    def fit(self, command: str, rows: np.ndarray | None = None, **keywords: Any) -> xr.DataTree:
        """The command's model, for all samples or for those of a group."""
        data, by_sample = self.data, self.by_sample
        if rows is not None and self.keywords.get("time"):  # Other groups' rows leave gaps.
            subjects = (
                by_sample["groups"].iloc[:, 0]
                if "groups" in by_sample
                else pd.Series(0, data.index)
            )
            by_sample = by_sample | {
                "time": subjects.groupby(pd.factorize(subjects)[0]).cumcount().to_frame("time")
            }
        if rows is not None:
            data, by_sample = data[rows], {name: x[rows] for name, x in by_sample.items()}
        if rows is not None and "covariates" in by_sample:
            varying = by_sample.pop("covariates").drop(
                columns=getattr(self.compared_by, "columns", []), errors="ignore"
            )
            by_sample |= {"covariates": varying} if varying.shape[1] else {}
        if rows is not None and self.subjects is not None:
            labels = as_labels(self.subjects[rows])
            data, by_sample = (
                data.set_axis(labels),
                {k: x.set_axis(labels) for k, x in by_sample.items()},
            )
        fit = getattr(bc, f"fit_{command}")(data, **self.keywords | by_sample | keywords)
        return fit if self.labels is None else bc.relabel(fit, self.labels)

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


def _keywords(options: argparse.Namespace, data: Any) -> dict[str, Any]:
    """The fit's keywords that do not depend on which samples it has."""
    given = vars(options)
    keywords = {name: given[name] for name in PASSED_ON if name in given}
    keywords |= {"random_seed": options.seed, "progressbar": not options.quiet}
    if options.time == []:
        keywords["time"] = True
    if not isinstance(data, pd.DataFrame):
        keywords["layer"] = options.layer
    if given.get("prior_edges"):
        keywords["prior_edges"] = _prior_edges(options.prior_edges)
    return keywords


def _labelled(notes: pd.DataFrame, column: str, names: pd.Index) -> tuple[pd.Series, pd.DataFrame]:
    """The name to show for each variable, and the other annotations by those names."""
    labels = shown_names(notes.iloc[:, positions(column, notes.columns)[0]], names)
    return labels, notes.drop(columns=column).assign(**{"name in the file": names}).rename(labels)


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
    how: dict[str, Any],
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
        table = _further_table(options.replicate, options, how)
        obs = sample_annotations(table)
    sheets = [x for x in sheets if table.index.isin(x.index).all()]
    if absent := [x for x in covariates if not any(x in y for y in (*sheets, obs, table))]:
        raise ValueError(
            f"The second study needs the covariates too: {listing(absent)}. Give them as columns "
            f"of {options.replicate.name}, or add its samples to the sample sheet."
        )
    held = Columns(table, obs, sheets, []).named(list(covariates))
    held = held.astype(dict.fromkeys(covariates.select_dtypes("category"), "category"))
    values = _normalized(table.drop(columns=[*dropped, *held], errors="ignore"), options, libraries)
    return values.assign(**{str(k): x.array for k, x in aligned(held, values.index).items()})


def _prior_edges(path: Path) -> pd.DataFrame:
    """The ends are names, even if they look like numbers."""
    table = pd.read_csv(
        path, sep=None, engine="python", dtype=str, na_filter=False, encoding="utf-8-sig"
    )
    for name in table.columns[2:].difference(["source", "target"]):
        with suppress(ValueError):
            table[name] = pd.to_numeric(table[name])
    return table


def _further_table(path: Path, options: argparse.Namespace, how: dict[str, Any]) -> pd.DataFrame:
    """It is long if it has the columns that --long names."""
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
