"""Annif's folder of documents is the one input that is a folder, so Spark must part it in its own way."""

import hmltc


def test_a_folder_of_documents_is_prepared_and_classified(spark, model, sample, sample_rows, tmp_path):
    folder = tmp_path / "documents"
    folder.mkdir()
    for row in sample_rows[:12]:
        (folder / f"{row['id']}.txt").write_text(row["abstract"])
        (folder / f"{row['id']}.key").write_text("\n".join(row["labels"]))
    prepared = hmltc.prepare(folder, taxonomy=sample / "taxonomy.tsv", out=tmp_path / "corpus")
    assert (prepared["counts"]["kept"], prepared["counts"]["labelled"]) == (12, 12)
    assert hmltc.classify(model, folder, out=tmp_path / "index")["papers"] == 12
