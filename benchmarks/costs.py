"""What recipes expect to cost, against what they do cost: python benchmarks/costs.py CORPUS RECIPE...

Each recipe is fitted with its defaults, on one thread, in a process of its own.
"""

import argparse
import resource
import tempfile
import time
from multiprocessing import get_context

from threadpoolctl import threadpool_limits

from hmltc.core.storage import Location
from hmltc.data.corpus import Corpus
from hmltc.models.base import Training
from hmltc.models.catalogue import make_recipe
from hmltc.models.costs import CorpusSize, Cost
from hmltc.models.plan import LocalRunner


def measure(name: str, corpus: str, concepts: str) -> Cost:
    import torch

    torch.set_num_threads(1)
    with tempfile.TemporaryDirectory() as scratch, threadpool_limits(1):
        work = Location.of(scratch)
        runner = LocalRunner(work / "fits", use_gpu=False)
        job = Training(Corpus.open(corpus), runner, work, lambda: Location.of(concepts))
        started = time.process_time()
        make_recipe(name, {}).fit(job)
        seconds = time.process_time() - started
    kilobytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return Cost(seconds, 1024 * kilobytes)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus")
    parser.add_argument("recipes", nargs="+")
    parser.add_argument("--concepts", default="", help="for the recipes that need them")
    arguments = parser.parse_args()
    size = CorpusSize.of(Corpus.open(arguments.corpus))
    print("| Recipe | Expected CPU s | Measured | Expected GB | Measured |\n| --- | --- | --- | --- | --- |")
    for name in arguments.recipes:
        expected = make_recipe(name, {}).estimate(size)
        with get_context("spawn").Pool(1) as pool:
            measured = pool.apply(measure, (name, arguments.corpus, arguments.concepts))
        seconds = f"{expected.seconds:,.0f} | {measured.seconds:,.0f}"
        memory = f"{expected.memory / 1e9:.1f} | {measured.memory / 1e9:.1f}"
        print(f"| `{name}` | {seconds} | {memory} |")


if __name__ == "__main__":
    main()
