"""The calibration grid, which measures every stated certainty against a known truth.

``cells`` lists what is tried. ``tables`` draws a cell's data from ``truths``, ``designs``,
``margins`` and ``missing``, or from ``compositions`` and ``single_cells``. ``outputs`` puts the
questions to a fit, and ``scoring`` marks the answers. ``real_rows`` does the same for real tables.
``running`` averages over a cell's tables, and ``command`` prints the misses.

Only bayescorr's public functions are used, so the grid measures what a user gets.
"""
