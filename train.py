"""The main job, the same as `lipnet-visemes train`. See README.md, or run with --help."""

import sys

from lipnet_visemes.cli.main import main

if __name__ == "__main__":
    sys.exit(main(["train", *sys.argv[1:]]))
