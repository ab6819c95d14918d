"""From a sample of an index to its themes, as a cataloguer reads them."""

from collections import Counter

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hmltc.core import progress
from hmltc.data.taxonomy import Taxonomy
from hmltc.data.taxonomy.changes import NamedTopic
from hmltc.features.concepts.words import name_keys
from hmltc.scoring.drift.lexicon import Lexicon
from hmltc.web.discovery.clusters import ConceptCluster, find_clusters
from hmltc.web.discovery.concepts import ConceptIncidence
from hmltc.web.discovery.results import NearTopic, Theme, ThemeConcept, ThemePaper
from hmltc.web.discovery.sample import IndexSample

_NAMING_CONCEPTS = 3
_CONCEPTS_LISTED = 12
_PAPERS_LISTED = 5
_TOPICS_LISTED = 3
_TITLE_LENGTH = 200
_NAMES_PER_BATCH = 100_000


def find_themes(sample: IndexSample, taxonomy: Taxonomy, lexicon: Lexicon | None, limit: int) -> list[Theme]:
    with progress.task("Mining concepts"):
        concepts = ConceptIncidence.mine(sample.papers)
        clusters = find_clusters(concepts, sample.confidence, lexicon)[:limit]
    names = _TopicNames(taxonomy)
    return [_describe(cluster, concepts, sample, names) for cluster in clusters]


class _TopicNames:
    """Finds topics by name or synonym, whatever the case, hyphens and plurals."""

    def __init__(self, taxonomy: Taxonomy) -> None:
        self.taxonomy = taxonomy
        synonyms = taxonomy.other_names_array
        names = pa.concat_arrays([taxonomy.name_array, synonyms.flatten().cast(pa.string())])
        starts = range(0, len(names), _NAMES_PER_BATCH)
        self._keys = np.concatenate([name_keys(names.slice(start, _NAMES_PER_BATCH)) for start in starts])
        self._columns = np.append(np.arange(len(taxonomy)), pc.list_parent_indices(synonyms).to_numpy())

    def named(self, names: pa.StringArray) -> list[NamedTopic]:
        columns = [column for key in name_keys(names) for column in self._columns[self._keys == key].tolist()]
        topics = map(self.taxonomy.topic_at, list(dict.fromkeys(columns))[:_TOPICS_LISTED])
        return [NamedTopic(id=topic.id, name=topic.name) for topic in topics]


def _describe(
    cluster: ConceptCluster, concepts: ConceptIncidence, sample: IndexSample, topic_names: _TopicNames
) -> Theme:
    scale = sample.population / len(sample.papers)
    listed = cluster.concepts[:_CONCEPTS_LISTED]
    names = concepts.names.take(listed)
    counts = concepts.matrix[:, listed].sum(axis=0).tolist()
    return Theme(
        name=", ".join(names[:_NAMING_CONCEPTS].to_pylist()),
        papers=round(scale * len(cluster.papers)),
        share=round(len(cluster.papers) / len(sample.papers), 5),
        concepts=[
            ThemeConcept(name=name, papers=round(scale * count))
            for name, count in zip(names.to_pylist(), counts, strict=True)
        ],
        examples=[
            ThemePaper(id=paper["id"], title=(paper["title"] or paper["abstract"])[:_TITLE_LENGTH])
            for paper in sample.papers.take(cluster.papers[:_PAPERS_LISTED])
        ],
        nearest_topics=_nearest_topics(sample.places.take(cluster.papers), topic_names.taxonomy),
        named_topics=topic_names.named(names),
        confidence=round(float(sample.confidence[cluster.papers].mean()), 3),
        novelty=None if cluster.novelty is None else round(cluster.novelty, 3),
    )


def _nearest_topics(places: pa.StringArray, taxonomy: Taxonomy) -> list[NearTopic]:
    nearest = []
    for column, count in Counter(taxonomy.columns(places.drop_null()).tolist()).most_common(_TOPICS_LISTED):
        topic = taxonomy.topic_at(column)
        nearest.append(NearTopic(id=topic.id, name=topic.name, share=round(count / len(places), 3)))
    return nearest
