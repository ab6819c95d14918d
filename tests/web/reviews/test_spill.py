import pyarrow as pa

from hmltc.web.reviews.spill import SpilledRows


def test_rows_come_back_in_the_order_asked_for():
    table = pa.table({"text": [f"row {n}" for n in range(1000)]})
    rows = SpilledRows([table[:7], table[7:7], table[7:]], table.schema)
    numbers = [999, 0, 128, 127, 0, 500]
    assert rows.take(numbers)["text"].to_pylist() == [f"row {n}" for n in numbers]
    assert len(rows.take([])) == 0
