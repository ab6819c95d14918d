import pytest

import hmltc
from hmltc.core.errors import UsageError

COLUMNS = "id string, title string, creators array<string>, year int, full_text string"
PAPERS = [
    ("1", "Colouring planar graphs", ["Noether, E."], 1921, None),
    ("2", None, None, None, "The chromatic number of planar graphs and their minors"),
    ("3", None, ["Artin, E."], None, None),
]


def test_the_udf_takes_the_whole_record_and_a_precision(spark, model):
    udf = hmltc.spark_udf(model, precision=0.5)
    row = udf("title", authors="creators", year="year", body="full_text").alias("row")
    found = spark.createDataFrame(PAPERS, COLUMNS).select("id", row).orderBy("id").collect()
    papers = [dict(zip(("id", "title", "authors", "year", "body"), paper, strict=True)) for paper in PAPERS]
    expected = hmltc.load(model).predict(papers, precision=0.5).to_pylist()
    assert [{"id": each.id, **each.row.asDict(recursive=True)} for each in found] == expected
    assert [each["accepted"] for each in expected] == [True, True, False]
    with pytest.raises(UsageError, match="no field 'author'"):
        udf("title", author="creators")
