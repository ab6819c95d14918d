"""Compile the kernels that prediction needs, so that a user's first command does not wait for them."""

from pathlib import Path

import hmltc

MODELS = Path(__file__).parents[1] / "tests/releases" / hmltc.__version__ / "models"
SAMPLE = Path(hmltc.__file__).parent / "sample/papers.jsonl"

papers = hmltc.read(SAMPLE)
for name in ("fast", "weak", "wide"):
    model = hmltc.load(MODELS / name)
    model.predict(papers)
    model.explain("Colouring planar graphs")
