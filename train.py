"""The main job. See README.md, or run with --help."""

from lipnet_visemes.cli.train import main

if __name__ == "__main__":
    main()
