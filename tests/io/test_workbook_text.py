import polars as pl

from steadycast.io.formats.output import write_table


def test_text_that_looks_like_a_workbooks_own_markup_reads_back(tmp_path):
    ids = ["<r>a & b</r>", "<r><t>x</t></r>", "<r></r>"]

    write_table(pl.DataFrame({"unique_id": ids}), tmp_path / "out.xlsx")

    assert pl.read_excel(tmp_path / "out.xlsx")["unique_id"].to_list() == ids
