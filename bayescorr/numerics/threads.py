"""Limiting BLAS to one thread while our own threads share the cores."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import cache
from threading import Lock

import scipy.linalg  # noqa: F401  Its BLAS must be loaded before the libraries are listed.
from threadpoolctl import ThreadpoolController


class SharedSetting:
    """A setting of the whole process, made by the first thread to enter and undone by the last."""

    def __init__(self, setting: Callable[[], AbstractContextManager]) -> None:
        self.setting, self.lock, self.users, self.stack = setting, Lock(), 0, ExitStack()

    @contextmanager
    def __call__(self) -> Iterator[None]:
        with self.lock:
            if not self.users:
                self.stack.enter_context(self.setting())
            self.users += 1
        try:
            yield
        finally:
            with self.lock:
                self.users -= 1
                if not self.users:
                    self.stack.close()


# Listing the loaded libraries takes longer than a small analysis, so it is done once.
_thread_pools = cache(ThreadpoolController)
# Contending BLAS threads slow small matrices down fifty times.
one_blas_thread = SharedSetting(lambda: _thread_pools().limit(limits=1))
