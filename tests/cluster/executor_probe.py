"""The executors' `sitecustomize`: notes where they find hmltc and the model, and holds a task to be killed."""

import json
import os
import sys
import time
from pathlib import Path


def hold(moment):
    """The first task to reach an armed moment says who it is, and waits."""
    folder = Path(os.environ["PROBE"])
    try:
        (folder / f"{moment}.armed").rename(folder / f"{moment}.held.{os.getpid()}")
    except FileNotFoundError:
        return
    time.sleep(600)


def watch_loading():
    import hmltc
    from hmltc.models.classifier import Classifier

    load = Classifier.load

    def noted(folder):
        with Path(os.environ["PROBE"], "loads.jsonl").open("a") as notes:
            notes.write(
                json.dumps({"package": str(Path(hmltc.__file__).absolute()), "model": str(folder)}) + "\n"
            )
        hold("scoring")
        return load(folder)

    Classifier.load = staticmethod(noted)


def watch_writing():
    from hmltc.core.storage import Location

    move = Location.move_to

    def held(file, target):
        move(file, target)
        if target.parent.name == "rows":  # The file stands, and Spark does not know yet.
            hold("written")

    Location.move_to = held


class OnImport:
    """hmltc arrives only with the first task."""

    def find_spec(self, name, path, target=None):
        if watch := {"hmltc.engines.spark.udf": watch_loading, "hmltc.index.writer": watch_writing}.get(name):
            watch()


if "PROBE" in os.environ:
    sys.meta_path.insert(0, OnImport())
