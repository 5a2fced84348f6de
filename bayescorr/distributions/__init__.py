"""PyMC distributions. ``bayescorr.models`` is their public home."""

import pytensor

# Every fit imports this package, and would soon fail deep inside PyTensor without these folders.
try:
    for _folder in (pytensor.config.compiledir, pytensor.config.base_compiledir / "numba"):
        _folder.mkdir(parents=True, exist_ok=True)
except (OSError, ValueError) as error:
    raise PermissionError(
        f"PyTensor keeps what it compiles in {pytensor.config.base_compiledir}, which cannot be "
        "written. Before Python starts, set PYTENSOR_FLAGS=base_compiledir=/scratch/pytensor, with "
        "a folder of your own. If bayescorr's folder is read-only too, also set NUMBA_CACHE_DIR, "
        "or every run will compile again."
    ) from error
