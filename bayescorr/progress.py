"""Progress bars, and interrupts that stay interrupts."""

import logging
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cache

from tqdm import tqdm


def progress_bar(
    title: str, total: int, unit: str, shown: bool, steps: Iterable | None = None
) -> tqdm:
    """A bar on standard error, whose speed is the mean since it started."""
    return tqdm(steps, title, total, unit=f" {unit}", disable=not shown, smoothing=0, ncols=88)


@cache
def announce_compiling() -> None:
    """Say why the user is waiting, at most once in a process."""
    with tqdm.external_write_mode(sys.stderr):
        logging.getLogger("bayescorr").warning(
            "bayescorr is compiling, once for this machine. It can take half a minute."
        )


@contextmanager
def plain_interrupts() -> Iterator[None]:
    """numba reports Ctrl-C as a SystemError if it comes while a kernel is being entered or left."""
    try:
        yield
    except SystemError as error:
        cause: BaseException | None = error
        while isinstance(cause, SystemError):
            cause = cause.__cause__
        if isinstance(cause, KeyboardInterrupt):
            raise cause from None
        raise
