"""`python -m lipnet_visemes`, the same as `lipnet-visemes`."""

import sys

from lipnet_visemes.cli.main import main

if __name__ == "__main__":
    sys.exit(main())
