"""`python -m rarescore` is the same as `rarescore`."""

import sys

from rarescore.cli import main

if __name__ == "__main__":
    sys.exit(main())
