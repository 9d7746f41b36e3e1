"""Time the Kaldi recipe in the shared folder's `tools/kaldi_baseline.py`, and print the figures as JSON.

Usage: kaldi.py SHARED UPSAMPLE
"""

import argparse
import json
import os
import runpy
import sys
import tempfile
import time
from pathlib import Path

if __name__ == "__main__":
    shared, upsample = Path(sys.argv[1]), int(sys.argv[2])
    start = time.perf_counter()
    settings = {"speaker": "s1", "centre": False, "upsample": upsample, "acoustic_scale": 0.03}
    recipe_class = runpy.run_path(str(shared / "tools/kaldi_baseline.py"))["Recipe"]
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        recipe = recipe_class(argparse.Namespace(data=shared / "data/grid-s1-aam", **settings))
        figures = {"word_error": recipe.monophone(), "recipe_seconds": time.perf_counter() - start}
        print(json.dumps(figures | recipe.speed()))
