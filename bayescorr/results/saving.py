"""A fit as a netCDF file."""

import sys
from contextlib import nullcontext
from pathlib import Path

import xarray as xr

from bayescorr.keywords import FilePath
from bayescorr.storage.opening import current, is_fit
from bayescorr.writing import staged_file


def save(fit: xr.DataTree, path: FilePath) -> None:
    """Save a fit. An earlier file is replaced only once the new one is whole.

    Parameters
    ----------
    fit : DataTree
        From any model, or the trace of a model of your own.
    path : path
        By custom it ends in ``.nc``. ``arviz.from_netcdf`` can open it too.

    Examples
    --------
    >>> import bayescorr as bc
    >>> bc.save(bc.fit_hierarchy(bc.simulate("ar1", 60, 5, 0)[0]), "fit.nc")
    """
    if not isinstance(fit, xr.DataTree):
        raise ValueError(f"save takes a fit and then a path, not a {type(fit).__name__}.")
    with staged_file(path) as scratch:
        scratch.write_bytes(netcdf_bytes(fit))


def load(path: FilePath) -> xr.DataTree:
    """Read a saved fit into memory, and close its file.

    Parameters
    ----------
    path : path
        From :func:`save`, the command line or ``fit.to_netcdf``, in this or any earlier version.

    Returns
    -------
    DataTree
        The fit, in the present format.

    Examples
    --------
    >>> import bayescorr as bc
    >>> bc.save(bc.fit_hierarchy(bc.simulate("ar1", 60, 5, 0)[0]), "fit.nc")
    >>> len(bc.pairs(bc.load("fit.nc")))
    10
    """
    with Path(path).expanduser().open("rb") as file:
        try:
            with xr.open_datatree(file, engine="h5netcdf") as fit:
                # Before xarray 2026.12, loading a whole tree skips a variable named like a group.
                for node in fit.subtree:
                    node.to_dataset().load()
        except (OSError, ValueError, KeyError, RuntimeError) as error:
            raise ValueError(f"{path} is not a saved fit, or it was cut short.") from error
    return current(fit) if is_fit(fit) else fit


def netcdf_bytes(fit: xr.DataTree) -> memoryview:
    """The file is made in memory, because HDF5 crashes the process if a disk fills under it."""
    # While a Dask client is open, xarray would ask its cluster for a lock on the memory, and fail.
    dask = sys.modules.get("dask")
    with dask.config.set(scheduler="synchronous") if dask else nullcontext():
        return fit.to_netcdf(engine="h5netcdf")
