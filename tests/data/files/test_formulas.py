import pyarrow as pa
from hypothesis import given
from hypothesis import strategies as st

from hmltc.data.files.formulas import guard_formula, guard_formulas, unguard_formula


def test_only_what_a_spreadsheet_would_run_is_guarded():
    formulas = ["=1+1", "-2", "+x", "@A1", " \xa0=1", "\tx", "＝1", "'a"]
    assert [guard_formula(cell) for cell in formulas] == [f"'{cell}" for cell in formulas]
    assert [guard_formula(cell) for cell in ("a=1", "", " a")] == ["a=1", "", " a"]
    assert unguard_formula("'s-Hertogenbosch") == "'s-Hertogenbosch"


@given(st.lists(st.text() | st.text("'=- \t\n\u2003a")))
def test_a_column_is_guarded_as_its_cells_are_and_the_text_comes_back(cells):
    guarded = guard_formulas(pa.array(cells, pa.string())).to_pylist()
    assert guarded == [guard_formula(cell) for cell in cells]
    assert [unguard_formula(cell) for cell in guarded] == cells
