"""Array kernels. They import no PyMC and know no labels."""
