"""Which part of HierCon loses accuracy? Each is replaced in turn by one that is made from the true labels.

The tasks are cut from `arxiv`. The perfect parts are made from half of a task's papers, and all rows are
measured on the other half.
"""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from measure import arguments, print_table, work_in
from scipy import sparse
from scipy.special import rel_entr

import hmltc
from hmltc.features.concepts.embeddings import as_directions
from hmltc.features.weighting import l1_normalise
from hmltc.models.hiercon.refining import concepts_by_lift, fit_scales
from hmltc.models.hiercon.scorer import HierConScorer

# Each task's archives, and how many of their papers it takes.
TASKS = {
    "math": (("math.",), 16_000),
    "physics": (("physics.", "cond-mat.", "nlin."), 16_000),
    "mixed": (("q-bio.", "q-fin.", "stat.", "eess.", "econ."), 12_000),
}
MIN_SHARE = 1 / 200  # A smaller category is left out.


def write_task(data: Path, name: str, folder: Path) -> None:
    """The papers whose primary category is in the task, in the layout of arxiv-cs."""
    archives, size = TASKS[name]
    papers = pd.read_parquet(data / "arxiv" / "train.parquet")
    papers["labels"] = papers["labels"].str[0]
    papers = papers[papers["labels"].str.startswith(archives)].head(size)
    papers = papers[papers.groupby("labels")["id"].transform("size") >= size * MIN_SHARE]

    topics = pd.read_csv(data / "arxiv" / "taxonomy.tsv", sep="\t", dtype=str, keep_default_na=False)
    is_kept = topics["id"].isin(papers["labels"])
    for _ in range(2):  # the levels above a category
        is_kept |= topics["id"].isin(topics["parent"][is_kept])

    folder.mkdir(parents=True, exist_ok=True)
    topics[is_kept].to_csv(folder / "taxonomy.tsv", sep="\t", index=False)
    papers.drop(columns="labels").to_parquet(folder / "papers.parquet", index=False)
    gold = papers[["id", "labels"]]
    gold.groupby("labels").sample(3, random_state=0).to_csv(folder / "examples-0.tsv", sep="\t", index=False)
    gold.to_csv(folder / "gold.tsv", sep="\t", index=False)


def train(name: str, source: Path, rounds: int) -> HierConScorer:
    corpus = Path(name, "3-of-draw-0")
    concepts = Path(name, "concepts")
    if not (concepts / "manifest.json").exists():
        labels = source / "examples-0.tsv"
        hmltc.prepare(source / "papers.parquet", taxonomy=source / "taxonomy.tsv", labels=labels, out=corpus)
        hmltc.mine_concepts(corpus, out=concepts)
    model = Path(name, f"rounds-{rounds}")
    settings = {"rounds": rounds}
    hmltc.train(
        corpus, out=model, recipe="hiercon", settings=settings, concepts=concepts, local=True, reuse=True
    )
    return hmltc.load(model).scorer


def diagnose(name: str, source: Path) -> dict[str, float]:
    model = train(name, source, rounds=0)
    refined = train(name, source, rounds=3)
    taxonomy = model.seeds.taxonomy
    gold = pd.read_csv(source / "gold.tsv", sep="\t", dtype=str, index_col="id")["labels"]
    examples = pd.read_csv(source / "examples-0.tsv", sep="\t", dtype=str)["id"]
    papers = hmltc.read(source / "papers.parquet")
    papers = papers.take(~np.isin(papers.ids.to_pylist(), examples))
    truth = np.array([taxonomy.column[label] for label in gold[papers.ids.to_pylist()]])
    known = papers.take(np.arange(0, len(papers), 2))
    unseen = papers.take(np.arange(1, len(papers), 2))
    labels = np.eye(len(taxonomy), dtype=np.float32)[truth[::2]]
    known_attention = model.attention(known)
    attention = model.attention(unseen)

    def accuracy(logits: np.ndarray) -> float:
        return float(np.mean(logits.argmax(axis=1) == truth[1::2]))

    prior = labels.mean(axis=0)
    counts = known_attention.T @ labels + 0.2 * prior
    topics_of_concept = counts / counts.sum(axis=1, keepdims=True)
    information = rel_entr(topics_of_concept, prior).sum(axis=1)
    perfect_attention = l1_normalise(attention @ sparse.diags_array(np.maximum(information, 0)))

    embeddings = as_directions(topics_of_concept - prior)
    with_embeddings = replace(model, embeddings=embeddings).with_seeds(model.seeds, centred=True)
    weights = concepts_by_lift(sparse.csr_array(labels), known_attention).astype(np.float32)
    with_seeds = model.with_seeds(replace(model.seeds, weights=weights), centred=True)
    gains, bias = fit_scales(model.logits(known_attention), labels, labels.sum(axis=0))
    return {
        "None (`rounds=0`)": accuracy(model.logits(attention)),
        "Attention": accuracy(model.logits(perfect_attention)),
        "Embeddings": accuracy(with_embeddings.equalise_spread(known).logits(attention)),
        "Seeds": accuracy(with_seeds.equalise_spread(known).logits(attention)),
        "Each topic's gain and bias": accuracy(model.logits(attention) * gains + bias),
        "None, but self-trained (the default)": accuracy(
            refined.logits(refined.attention(unseen)) + refined.bias
        ),
    }


if __name__ == "__main__":
    options = arguments(__doc__).parse_args()
    work_in(options.work / "hiercon-diagnosis")
    rows: dict[str, dict[str, str]] = {}
    for task in TASKS:
        task_folder = Path("data", task)
        if not (task_folder / "gold.tsv").exists():
            write_task(options.data, task, task_folder)
        for part, figure in diagnose(task, task_folder).items():
            rows.setdefault(part, {"Perfect part": part})[task] = f"{figure:.3f}"
            print(task, part, f"{figure:.3f}", flush=True)
    print_table(rows.values())
