"""``python -m bayescorr``."""

import sys

from bayescorr.cli import main

if __name__ == "__main__":
    sys.exit(main())
