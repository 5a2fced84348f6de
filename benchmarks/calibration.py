"""The calibration grid: ``python benchmarks/calibration.py --help``."""

from grid.command import main

if __name__ == "__main__":
    main()
