"""Time the triphone recipe beside Kaldi's three stages, on `grid-s1-aam` and on all cores."""

import json
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

from harness import HERE, command, median_seconds, save, shared_folder, word_error, workload

from lipnet_visemes.models.triphone import Triphone, TriphoneTraining
from lipnet_visemes.recogniser.settings import FeatureSettings
from lipnet_visemes.store.cache import Cache
from lipnet_visemes.training.fit import fit
from lipnet_visemes.visemes.maps import VisemeMap


def train(data, recipe):
    module = TriphoneTraining(data, [VisemeMap.identity(data.language.phones)], recipe)
    fit(module, [], {"accelerator": "cpu", "enable_progress_bar": False})


def main():
    shared = shared_folder()
    done = subprocess.run([sys.executable, HERE / "kaldi_triphone.py", shared], check=True, stdout=subprocess.PIPE)
    kaldi = json.loads(done.stdout)
    with tempfile.TemporaryDirectory() as folder:
        data, _ = workload(shared, Cache(Path(folder)), FeatureSettings())
        recipes = {"training": Triphone(), "training_without_mmi": Triphone(mmi=0)}
        ours = {name: median_seconds(partial(train, data, recipe), 2) for name, recipe in recipes.items()}
        stored = "corpus=kaldi", f"corpus.root={shared / 'data/grid-s1-aam'}", "trainer.accelerator=cpu"
        ours["whole"] = command(
            "train", "experiment=recognise", "model=triphone", *stored, f"out={folder}/run", repeats=1
        )
        ours["word_error"] = word_error(Path(folder, "run"))
    print(f"ours: {ours}\nkaldi: {kaldi}")
    save("triphone", {"ours": ours, "kaldi": kaldi})


if __name__ == "__main__":
    main()
