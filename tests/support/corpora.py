"""What recipes read of a corpus, written without starting Spark."""

import pyarrow as pa

from hmltc.core.storage import Location
from hmltc.data.corpus import SPLITS, Corpus
from hmltc.data.paper_fields import OPTIONAL_FIELDS
from hmltc.data.papers import Papers


def write_corpus(path, taxonomy, **splits):
    """Each keyword gives the papers of a split. Labels must be topics' ids."""
    folder = Location.of(path)
    counts = {}
    topic_counts = {}
    for name in SPLITS:
        papers = splits.get(name, Papers.concat([]))
        labels = taxonomy.matrix(papers.labels)
        (folder / f"papers/split={name}/0.parquet").write_table(papers.table)
        counts[name] = {"papers": len(papers), "labelled": sum(map(bool, papers.labels.to_pylist()))}
        topic_counts[name] = taxonomy.closed(labels).sum(axis=0)
        topic_counts[f"{name}_own"] = labels.sum(axis=0)
    (folder / "topics.parquet").write_table(pa.table(topic_counts))
    everything = Papers.concat(splits.values())
    fields = {name: int(everything.has(name).sum()) for name in OPTIONAL_FIELDS if everything.has(name).any()}
    manifest = {"fingerprint": "f", "splits": counts, "splits_given": len(splits) > 1, "fields": fields}
    return Corpus(folder, manifest, taxonomy)
