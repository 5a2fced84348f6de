"""PyMC models for correlation matrices and the networks they imply."""

import lazy_loader

# Names load on first use, from the stub beside this file, so that the command starts at once.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
