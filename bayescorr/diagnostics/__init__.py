"""Closed forms, convergence, predictive checks and comparison: whether to believe a fit."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
