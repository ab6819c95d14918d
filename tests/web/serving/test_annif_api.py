from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest
from annif_client import AnnifClient
from support.pdfs import pdf
from support.reviews import MODEL, served

import hmltc
from hmltc.commands.options.servers import ServeOptions
from hmltc.commands.serve import load_projects, serving_application
from hmltc.data.taxonomy import Taxonomy
from hmltc.web.serving.documents import Document
from hmltc.web.serving.projects import Project

TEXT = "We bound the chromatic number of planar graphs."
SUGGEST = "v1/projects/model/suggest"
FORM = {"Content-Type": "application/x-www-form-urlencoded"}


@pytest.fixture
def client(server, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    return AnnifClient(api_base=f"{server}v1/")  # Without `api_base` it calls a public server.


def test_annifs_client_finds_the_projects(client, http, server):
    assert client.api_info["version"] == hmltc.__version__
    assert [project["project_id"] for project in client.projects] == ["model", "second"]
    vocabulary = {
        "vocab_id": "model",
        "languages": ["en"],
        "size": len(hmltc.load(MODEL).taxonomy),
        "loaded": True,
    }
    project = client.get_project("second")
    assert (project["vocab"], project["language"], project["is_trained"]) == (vocabulary, "en", True)
    assert http.get(f"{server}v1/vocabs").json() == {"vocabs": [vocabulary]}
    with pytest.raises(ValueError, match="Project 'nope' not found"):
        client.suggest("nope", TEXT)


def test_results_are_the_models_ranking_with_its_scores(client):
    expected = hmltc.suggest(MODEL, TEXT, limit=3)
    results = client.suggest("model", TEXT, limit=3)
    assert [result["uri"] for result in results] == expected["ranking"]
    (score,) = expected["direct_scores"]
    name = expected["ranking_names"][0]
    assert results[0] == {"uri": "math.graphs", "label": name, "notation": None, "score": score}
    assert client.suggest("model", TEXT, threshold=results[1]["score"]) == results[:2]
    assert client.suggest("model", TEXT, limit=10**30)[:3] == results
    assert client.suggest("model", TEXT, limit=0) == []
    assert client.suggest("model", "") == []


def test_a_batch_and_requests_at_the_same_time_get_what_each_text_gets_alone(client, sample_rows):
    texts = ["", *(row["abstract"] for row in sample_rows[::7])][:32]
    alone = [client.suggest("model", text, limit=1 + n % 4) for n, text in enumerate(texts)]
    with ThreadPoolExecutor(16) as pool:
        together = list(
            pool.map(lambda n: client.suggest("model", texts[n], limit=1 + n % 4), range(len(texts)))
        )
    assert together == alone
    documents = [{"text": text, "document_id": f"d{n}"} for n, text in enumerate(texts)]
    batch = client.suggest_batch("model", documents, limit=1)
    assert batch == [{"results": results[:1], "document_id": f"d{n}"} for n, results in enumerate(alone)]
    assert client.suggest_batch("model", [{"text": ""}]) == [{"results": [], "document_id": None}]
    assert client.suggest_batch("model", []) == []


def test_a_title_may_come_as_metadata(http, server):
    def post(**form):
        return http.post(server + SUGGEST, data=form).json()

    assert post(text="Whales sing.", metadata_title=TEXT) == post(text=f"{TEXT}\r\nWhales sing.")
    assert post(text="Whales sing.", metadata_title=TEXT) != post(text="Whales sing.")


def test_the_rest_of_the_record_reaches_the_model():
    metadata = {"authors": "Ames, A.; Bohr, B.", "year": "2019-03", "body": "A full text.", "colour": "red"}
    (paper,) = hmltc.Papers.from_dicts([Document(text=TEXT, metadata=metadata).as_paper()])
    assert (paper["authors"], paper["year"], paper["body"]) == (
        ["Ames, A.", "Bohr, B."],
        2019,
        "A full text.",
    )


def test_a_pdf_may_be_the_body_and_may_be_larger_than_other_requests(http, server):
    def post(body):
        return http.post(f"{server}{SUGGEST}?limit=1", data=body, headers={"Content-Type": "application/pdf"})

    paper = pdf([("Colouring planar graphs", 20), *[TEXT] * 20])
    assert [result["uri"] for result in post(paper + b" " * 60_000).json()["results"]] == ["math.graphs"]
    assert [post(body).status_code for body in (paper + b" " * 100_000, b"not one", pdf([]))] == [
        413,
        400,
        400,
    ]


def test_a_form_in_unescaped_utf_8_is_read_as_such(http, server):
    text = "planar\u00a0graphs’ colouring"
    raw = http.post(server + SUGGEST, data=f"text={text}".encode(), headers=FORM)
    assert raw.json() == http.post(server + SUGGEST, data={"text": text}).json()


@pytest.mark.parametrize(
    ("path", "sent", "status", "detail"),
    [
        (SUGGEST, {"data": {"limit": 3}}, 400, "text: Field required"),
        (SUGGEST, {"data": {"text": "a", "limit": -1}}, 400, "limit:"),
        (SUGGEST, {"data": {"text": "a", "threshold": "nan"}}, 400, "threshold:"),
        (SUGGEST, {"data": {"text": "a", "language": "fi"}}, 400, 'language "fi" not supported'),
        (SUGGEST, {"data": b"text=%E4", "headers": FORM}, 400, "not in UTF-8"),
        (SUGGEST, {"json": {"text": "a"}}, 415, "x-www-form-urlencoded"),
        (SUGGEST, {"data": {"text": "a" * 50_000}}, 413, "50,000 bytes"),
        (f"{SUGGEST}-batch", {"json": {"documents": [{"text": "a"}] * 33}}, 400, "at most 32"),
        (f"{SUGGEST}-batch", {"json": {"documents": [{"text": 1}]}}, 400, "documents.0.text"),
        (f"{SUGGEST}-batch", {"json": {"documents": [{"text": "\ud800"}]}}, 400, "Invalid JSON"),
        (f"{SUGGEST}-batch", {"data": b"[" * 10_000}, 400, "Invalid JSON"),
        (f"{SUGGEST}-batch?threshold=2", {"json": {"documents": []}}, 400, "threshold:"),
        ("v1/projects/model/learn", {"json": []}, 403, "hmltc review"),
        ("v1/projects/nope/learn", {"json": []}, 404, "not found"),
        ("v1/detect-language", {"json": {"text": "a", "languages": ["en"]}}, 400, "annif detect-language"),
        ("v1/projects", {}, 405, "does not answer POST /v1/projects"),
        ("v1/nope", {}, 404, "does not answer"),
    ],
)
def test_a_fault_is_answered_as_a_problem(http, server, path, sent, status, detail):
    response = http.post(server + path, **sent)
    assert (response.status_code, response.headers["content-type"]) == (status, "application/problem+json")
    assert response.json()["status"] == status
    assert detail in response.json()["detail"]


def test_labels_come_in_the_language_that_is_asked_for(http, tmp_path):
    (tmp_path / "names.ttl").write_text(
        "@prefix skos: <http://www.w3.org/2004/02/skos/core#> .\n"
        '<urn:x:graphs> a skos:Concept; skos:notation "math.graphs"; skos:prefLabel "Graphen"@de, "Verkot"@fi .'
    )
    options = ServeOptions(f"model={MODEL}", language=["de", "fi"], taxonomy=tmp_path / "names.ttl")
    with served(serving_application(load_projects(options), options)) as url:
        forms = ({"text": TEXT}, {"text": TEXT, "language": "fi"})
        assert [http.post(url + SUGGEST, data=form).json()["results"][0]["label"] for form in forms] == [
            "Graphen",
            "Verkot",
        ]


def test_a_topic_with_a_uri_and_a_code_gives_both(http):
    classifier = hmltc.load(MODEL)
    taxonomy = Taxonomy(
        replace(topic, other_ids=(f"http://example.org/{topic.id}",)) for topic in classifier.taxonomy
    )
    project = Project("model", replace(classifier, taxonomy=taxonomy), {"en": taxonomy.name_array})
    with served(serving_application([project], ServeOptions(MODEL))) as url:
        best = http.post(url + SUGGEST, data={"text": TEXT}).json()["results"][0]
    assert (best["uri"], best["notation"]) == ("http://example.org/math.graphs", "math.graphs")
