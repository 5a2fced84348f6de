"""The exact sampling density of z = atanh(r) in a bivariate normal sample (Fisher, Hotelling)."""

import numpy as np
from scipy import special

MAX_Z = 6.0


def fisher_z(r: np.ndarray) -> np.ndarray:
    """atanh, finite at r = -1 and 1."""
    return np.arctanh(np.clip(r, -np.tanh(MAX_Z), np.tanh(MAX_Z)))


def z_density(z: np.ndarray, gamma: np.ndarray, n: float) -> np.ndarray:
    """The density of ``z`` in ``n`` samples given ``gamma`` = atanh(rho); arrays broadcast."""
    constant = (
        np.log((n - 2) / np.sqrt(2 * np.pi)) + special.gammaln(n - 1) - special.gammaln(n - 0.5)
    )
    log_shape = 0.5 * (_log_cosh(z) - _log_cosh(gamma)) - (n - 1.5) * _log_cosh(z - gamma)
    argument = (1 + np.tanh(z) * np.tanh(gamma)) / 2
    return np.exp(constant + log_shape) * np.interp(argument, *_hypergeometric(n))


def draw_z(rng: np.random.Generator, gamma: np.ndarray, n: np.ndarray | float) -> np.ndarray:
    """Draws of z, by the Bartlett decomposition of a 2 x 2 Wishart matrix."""
    first, second = (np.sqrt(rng.chisquare(n - k, gamma.shape)) for k in (1, 2))
    return np.arcsinh((np.sinh(gamma) * first + rng.standard_normal(gamma.shape)) / second)


def _log_cosh(x: np.ndarray) -> np.ndarray:
    return np.log(np.cosh(x))


def _hypergeometric(n: float) -> tuple[np.ndarray, np.ndarray]:
    """2F1(1/2, 1/2; n - 1/2; x) on a grid, by its series: SciPy's overflows for large n."""
    x = np.sin(np.linspace(0, np.pi / 2, 400))
    k = np.arange(400 if n < 10 else 40)[:, None]
    return x, 1 + np.cumprod((k + 0.5) ** 2 / ((k + n - 0.5) * (k + 1)) * x, axis=0).sum(axis=0)
