import io
from dataclasses import replace

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support.exports import SECOND, lines
from support.indexes import publish_night

import hmltc
from hmltc.exporters.formats import EXPORTERS

pytestmark = pytest.mark.engine


def rows(index, out, **options):
    hmltc.export(index, to="parquet", out=out, **options)
    return {row["id"]: row for row in pq.read_table(out).to_pylist()}


@pytest.mark.parametrize("direct_only", [False, True])
def test_a_row_says_what_the_json_line_does(index, out, direct_only):
    found = rows(index, out, direct_only=direct_only)
    expected = lines(index, direct_only=direct_only)
    assert found.keys() == expected.keys()
    for id_, line in expected.items():
        topics = [pytest.approx(topic, abs=1e-6) for topic in line["topics"]]
        assert found[id_] == line | {"topics": topics, "corrected": False, "deleted": False}


def test_changes_name_the_removed_and_a_quiet_night_has_the_same_columns(index, out):
    assert len(rows(index, out, changed=True)) == 4
    schema = pq.read_schema(out)
    out.unlink()
    publish_night(index, SECOND)
    changes = rows(index, out, changed=True)
    assert {id_: row["deleted"] for id_, row in changes.items()} == {"b": False, "c": True, "e": False}
    out.unlink()
    assert rows(index, out, changed=True) == {}
    assert pq.read_schema(out) == schema


def test_a_stream_that_broke_off_is_no_parquet_file(index, monkeypatch):
    def render(rows, names, real=EXPORTERS["parquet"].render):
        if rows.are_removed:
            raise OSError("The index went away.")
        return pa.concat_arrays([real(rows, names)] * 40_000)  # enough for a row group

    publish_night(index, SECOND)
    monkeypatch.setitem(EXPORTERS, "parquet", replace(EXPORTERS["parquet"], render=render))
    sink = io.BytesIO()
    with pytest.raises(OSError, match="went away"):
        hmltc.export(index, to="parquet", out=sink, since=1)
    assert sink.getvalue().startswith(b"PAR1")
    with pytest.raises(pa.ArrowInvalid):
        pq.read_table(sink)
