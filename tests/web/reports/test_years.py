import numpy as np
from support.indexes import TAXONOMY, publish_night

from hmltc.index.index_versions import Version
from hmltc.web.reports.years import topics_over_time

COLUMNS = np.array([TAXONOMY.column[id_] for id_ in ("cs", "math", "logic")])
SIZES = np.array([{"cs": 400, "math": 602}.get(id_, 0) for id_ in TAXONOMY.ids])


def test_topics_are_counted_by_year_without_missing_and_outlying_years(tmp_path):
    groups = [("cs", 2019, 100), ("cs", 2021, 300), ("math", 2019, 600), ("math", 1019, 1), ("math", None, 1)]
    dated = [(topic, year) for topic, year, count in groups for _ in range(count)]
    papers = {str(n): {topic: 0.9} for n, (topic, _) in enumerate(dated)}
    publish_night(tmp_path, papers, kept={str(n): {"year": year} for n, (_, year) in enumerate(dated)})
    assert topics_over_time(Version.current(tmp_path), COLUMNS, SIZES) == {
        "years": [2019, 2021],
        "papers": [700, 300],
        "topics": [{"row": 1, "papers": [600, 0]}, {"row": 0, "papers": [100, 300]}],
        "left_out": 2,
    }


def test_an_index_may_keep_no_year_or_only_empty_ones(tmp_path):
    publish_night(tmp_path / "none", {"1": {"cs": 0.9}})
    assert topics_over_time(Version.current(tmp_path / "none"), COLUMNS, SIZES) is None
    publish_night(tmp_path / "empty", {"1": {"cs": 0.9}}, kept={"1": {"year": None}})
    found = topics_over_time(Version.current(tmp_path / "empty"), COLUMNS, SIZES)
    assert (found["years"], found["left_out"]) == ([], 1)
