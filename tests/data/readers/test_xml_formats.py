"""The XML formats. The sample records are model-written."""

import csv

import pytest
from support.catalogue_files import oai, records_of
from support.written_formats import XML, written

from hmltc.core.errors import InputError
from hmltc.data.readers import read


@pytest.mark.parametrize("name", XML)
def test_a_cut_file_never_passes_as_complete(write, name):
    text = written(name)
    path = write(text[: text.rindex("bays")])
    with pytest.raises(InputError, match=r"line \d+: the XML is cut short"):
        read(path)


PUBMED = """<PubmedArticleSet><PubmedArticle><MedlineCitation><PMID>1</PMID><Article>
<ArticleTitle>H<sub>2</sub>O</ArticleTitle><Abstract><AbstractText Label="AIM">One.</AbstractText>
<AbstractText>Two.</AbstractText><CopyrightInformation>Ours</CopyrightInformation></Abstract></Article>
<CommentsCorrectionsList><CommentsCorrections><PMID>9</PMID></CommentsCorrections></CommentsCorrectionsList>
<MeshHeading><DescriptorName UI="D1">Water &amp;amp; Ice</DescriptorName></MeshHeading>
</MedlineCitation></PubmedArticle>
<PubmedBookArticle><BookDocument><PMID>2</PMID><Book><BookTitle>Book</BookTitle></Book></BookDocument>
</PubmedBookArticle>
<DeleteCitation><PMID>3</PMID><PMID>4</PMID></DeleteCitation></PubmedArticleSet>"""


def test_pubmed_books_and_deletions(write):
    assert [
        (r["id"], r["title"], r["abstract"], r["labels"], r["deleted"]) for r in records_of(write(PUBMED))
    ] == [
        ("1", "H2O", "AIM: One. Two.", ["Water &amp; Ice"], False),
        ("2", "Book", None, None, False),
        ("3", None, None, None, True),
        ("4", None, None, None, True),
    ]


def test_a_field_may_be_an_attribute(write):
    assert read(write(PUBMED), fields={"labels": "DescriptorName@UI"}).labels[0].as_py() == ["D1"]


def test_oai_deletions_share_the_ids_of_their_papers(write):
    header = "<record><header{}><identifier>oai:arXiv.org:0704.0010</identifier></header>{}</record>\n".format
    arxiv = "<metadata><arXivRaw><title>T</title><categories>cs.AI math.CO</categories></arXivRaw></metadata>"
    marc = "<metadata><record><leader>00000dam a22</leader></record></metadata>"
    body = header("", arxiv) + header(' status="deleted"', "") + header("", marc)
    body += header("", "<metadata><mets/></metadata>") + header("", "")
    records = records_of(write(oai(f"<ListRecords>{body}</ListRecords>")))
    assert [(r["id"], r["deleted"]) for r in records[:3]] == [("0704.0010", d) for d in (False, True, True)]
    assert records[0]["labels"] == ["cs.AI", "math.CO"]
    assert [r["line"] for r in records if r["problem"]] == [5, 6]


def test_oai_errors(write):
    assert records_of(write(oai('<error code="noRecordsMatch"/>'))) == []
    with pytest.raises(InputError, match=r"badResumptionToken \(Expired\)"):
        read(write(oai('<error code="badResumptionToken">Expired</error>')))


def test_real_exports(shared):
    kinds = ("pubmed-xml", "oai-xml", "oai-dc", "marcxml")
    with (shared / "formats/MANIFEST.tsv").open(encoding="utf-8") as manifest:
        rows = [
            r
            for r in csv.DictReader(manifest, delimiter="\t", quoting=csv.QUOTE_NONE)
            if r["format"].endswith(kinds)
        ]
    assert len(rows) == 5
    for row in rows:
        path = shared / "formats" / row["file"]
        dublin_core = row["format"] == "oai-dc"
        records = records_of(path)
        papers = list(read(path))
        assert not any(record["problem"] for record in records), path
        assert sum(record["deleted"] for record in records) == dublin_core, path
        assert len({paper["id"] for paper in papers}) == int(row["records"]), path
        abstracts = 16 if dublin_core else int(row["records_with_abstract"])  # One is a department's name.
        assert sum(bool(paper["abstract"]) for paper in papers) == abstracts, path
        assert (papers[0]["title"], " | ".join(papers[0]["keywords"])) == (
            row["first_title"],
            row["first_keywords"],
        )
