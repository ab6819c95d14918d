"""Exports and `hmltc load`, with a real OpenSearch server on loopback."""

import http.client
import json
import os
import pwd
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

import pytest
from support.indexes import publish_night

import hmltc
from hmltc.core.errors import InputError

pytestmark = pytest.mark.engine

SETTINGS = """
network.host: 127.0.0.1
http.port: 0
transport.port: 0
node.portsfile: true
node.name: test
discovery.type: single-node
cluster.routing.allocation.disk.threshold_enabled: false
"""
JVM_OPTIONS = """
-Xms256m
-Xmx256m
-XX:+UseSerialGC
-XX:TieredStopAtLevel=1
-Djava.io.tmpdir=${OPENSEARCH_TMPDIR}
-javaagent:agent/opensearch-agent.jar
"""


def make_home(prefix, home):
    """A copy of the server that its user may write in, with no module but the one for HTTP."""
    for part in ("agent", "bin", "config", "lib", "modules/transport-netty4"):
        shutil.copytree(prefix / "libexec/opensearch" / part, home / part)
    for part in ("logs", "plugins", "tmp"):
        (home / part).mkdir()
    (home / "config/opensearch.yml").write_text(SETTINGS)
    (home / "config/jvm.options").write_text(JVM_OPTIONS)


def start(prefix, home):
    account = {}
    if os.geteuid() == 0:  # OpenSearch does not run as root.
        nobody = pwd.getpwnam("nobody")
        account = {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
        for path in (home, *home.rglob("*")):
            os.chown(path, nobody.pw_uid, nobody.pw_gid)
    env = {"PATH": os.defpath, "OPENSEARCH_JAVA_HOME": prefix / "lib/jvm", "OPENSEARCH_TMPDIR": home / "tmp"}
    with (home / "output").open("w") as log:
        return subprocess.Popen(
            [home / "bin/opensearch"], cwd=home, env=env, stdout=log, stderr=log, **account
        )


def wait_for_port(server, home):
    deadline = time.monotonic() + 300
    while not (home / "logs/http.ports").exists():
        assert server.poll() is None and time.monotonic() < deadline, (home / "output").read_text()[-4000:]
        time.sleep(0.2)
    return int((home / "logs/http.ports").read_text().split()[0].rpartition(":")[2])


@pytest.fixture(scope="module")
def port():
    if not os.environ.get("OPENSEARCH_PREFIX"):
        pytest.skip(
            "no OpenSearch server: run scripts/install-opensearch.sh DIR, and set OPENSEARCH_PREFIX=DIR"
        )
    prefix = Path(os.environ["OPENSEARCH_PREFIX"]).absolute()
    # pytest's own folders are closed to other users.
    with tempfile.TemporaryDirectory(prefix="hmltc-opensearch-", dir="/tmp") as home:
        make_home(prefix, Path(home))
        with start(prefix, Path(home)) as server:
            try:
                yield wait_for_port(server, Path(home))
            finally:
                server.kill()


def call(port, method, path, body=None):
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=120)
    kind, body = ("x-ndjson", body) if isinstance(body, bytes) else ("json", body and json.dumps(body))
    connection.request(method, path, body, {"Content-Type": f"application/{kind}"})
    response = connection.getresponse()
    answer = json.load(response)
    connection.close()
    assert response.status < 300, answer
    return answer


def load(port, index, out):
    """Gives the status of each update."""
    files = hmltc.export(index, to="opensearch", out=out, changed=True)["files"]
    answers = [call(port, "POST", "/papers/_bulk?refresh=true", (out / name).read_bytes()) for name in files]
    shutil.rmtree(out)
    return {item["update"]["_id"]: item["update"]["status"] for answer in answers for item in answer["items"]}


def facet(port, field):
    answer = call(port, "POST", "/papers/_search", {"size": 0, "aggs": {"f": {"terms": {"field": field}}}})
    return {bucket["key"]: bucket["doc_count"] for bucket in answer["aggregations"]["f"]["buckets"]}


def stored(port):
    hits = call(port, "POST", "/papers/_search", {"size": 100, "version": True})["hits"]["hits"]
    return {hit["_id"]: hit for hit in hits}


def test_two_nights_change_the_machine_fields_and_nothing_else(port, tmp_path):
    odd, index, out = 'a/b "é"\n', tmp_path / "index", tmp_path / "bulk"
    records = {
        id_: {"title": f"On {id_}", "subjects": ["Human", f"Shelf {n % 2}"], "holdings": {"copies": n}}
        for n, id_ in enumerate(["same", "moves", "loses", "leaves", odd, "unclassified"])
    }
    keywords = {name: {"type": "keyword"} for name in ("subjects", "hmltc_topics", "hmltc_facets")}
    call(
        port, "PUT", "/papers", {"settings": {"number_of_replicas": 0}, "mappings": {"properties": keywords}}
    )
    lines = [
        json.dumps(line) for id_, record in records.items() for line in ({"index": {"_id": id_}}, record)
    ]
    assert not call(port, "POST", "/papers/_bulk?refresh=true", "\n".join([*lines, ""]).encode())["errors"]

    first = {"same": {"cs/ai": 1}, "moves": {"logic": 0.75}, "loses": {"math": 0.6}, "leaves": {"cs/ai": 0.7}}
    publish_night(index, first | {"stranger": {"cs": 0.9}})
    assert load(port, index, out) == dict.fromkeys(first, 200) | {"stranger": 404}
    assert facet(port, "hmltc_topics") == {"cs": 3, "cs/ai": 2, "math": 2, "logic": 1}
    terms = {"0/cs/": 3, "0/math/": 2, "1/cs/cs%2Fai/": 2, "1/cs/logic/": 1, "1/math/logic/": 1}
    assert facet(port, "hmltc_facets") == terms
    before = stored(port)

    publish_night(index, {"same": first["same"], "moves": {"math": 0.5}, "loses": {}, odd: {"cs/ai": 0.8}})
    assert load(port, index, out) == dict.fromkeys(["moves", "loses", "leaves", odd], 200) | {"stranger": 404}
    assert facet(port, "hmltc_topics") == {"cs": 2, "cs/ai": 2, "math": 1}
    assert facet(port, "hmltc_facets") == {"0/cs/": 2, "0/math/": 1, "1/cs/cs%2Fai/": 2}
    assert facet(port, "subjects") == {"Human": 6, "Shelf 0": 3, "Shelf 1": 3}

    after = stored(port)
    own = {id_: {k: v for k, v in hit["_source"].items() if "hmltc_" not in k} for id_, hit in after.items()}
    assert own == records
    assert [after[id_] for id_ in ("same", "unclassified")] == [
        before[id_] for id_ in ("same", "unclassified")
    ]
    assert (after[odd]["_source"]["hmltc_scores"], after["leaves"]["_source"]["hmltc_model"]) == (
        [0.8, 0.8],
        None,
    )
    assert call(port, "GET", "/papers")["papers"]["mappings"]["properties"]["hmltc_scores"] == {
        "type": "float"
    }
    assert load(port, index, out) == {}


def create(port, name, ids, **mappings):
    """An index with these records. Gives its address."""
    call(port, "PUT", f"/{name}", {"settings": {"number_of_replicas": 0}, "mappings": mappings})
    for id_ in ids:
        call(port, "PUT", f"/{name}/_doc/{id_}", {"text": "The full text"})
    return f"http://127.0.0.1:{port}/{name}"


def topics(port, name, id_):
    source = call(port, "GET", f"/{name}/_doc/{id_}")["_source"]
    assert source["text"] == "The full text"
    return source.get("hmltc_direct")


def test_load_sends_the_changes_and_keeps_what_did_not_arrive_due(port, index):
    def upload():
        result = hmltc.upload(index, to="opensearch", url=url)
        return [
            result[name] for name in ("papers", "removed", "missing", "headings_added", "headings_removed")
        ]

    url = create(port, "nights", ["007", "c", "d"])
    assert upload() == [3, 0, 1, 2, 0]
    assert upload() == [0, 0, 1, 0, 0]
    call(port, "PUT", "/nights/_doc/b", {"text": "The full text"})
    publish_night(index, {"007": {"math": 1}, "b": {"logic": 0.6}, "d": {}})
    assert upload() == [2, 1, 0, 2, 2]
    assert [topics(port, "nights", id_) for id_ in ("007", "b", "c")] == [["math"], ["logic"], []]
    assert upload() == [0, 0, 0, 0, 0]

    call(port, "DELETE", "/nights")
    create(port, "nights", ["007", "b", "d"])
    assert upload() == [3, 0, 0, 2, 0]


def test_an_update_that_is_refused_fails_the_load_and_is_sent_again(port, tmp_path):
    index = tmp_path / "index"
    url = create(port, "refusing", "ab", properties={"hmltc_year": {"type": "byte"}})
    publish_night(index, {"a": {"cs": 1}, "b": {"cs": 1}}, kept={"a": {"year": 100}, "b": {"year": 2020}})
    for arrived in (1, 0):
        with pytest.raises(
            InputError, match=f"(?s)took {arrived} updates and refused 1.*'b': mapper_parsing"
        ):
            hmltc.upload(index, to="opensearch", url=url)
    assert (topics(port, "refusing", "a"), topics(port, "refusing", "b")) == (["cs"], None)


def test_a_mistyped_index_is_refused_and_not_created(port, index, cli):
    outcome = cli("load", index, "--to", "opensearch", "--url", f"http://127.0.0.1:{port}/paprs")
    assert (outcome.code, "no index" in outcome.err) == (3, True)
    assert "paprs" not in call(port, "GET", "/_mapping")


@pytest.mark.parametrize("source", [{"excludes": ["text"]}, {"includes": ["title"]}, {"enabled": False}])
def test_an_index_that_an_update_would_harm_is_refused(source, port, index):
    name = next(iter(source))
    url = create(port, name, ["007"], _source=source)
    call(port, "PUT", f"/{name}/_alias/{name}-alias")
    for address in (url, f"{url}-alias"):
        with pytest.raises(InputError, match=f"_source.{name}"):
            hmltc.upload(index, to="opensearch", url=address)
    assert call(port, "GET", f"/{name}/_doc/007")["_version"] == 1


def test_an_index_with_other_ids_is_refused(port, index):
    with pytest.raises(InputError, match="no record for any paper"):
        hmltc.upload(index, to="opensearch", url=create(port, "others", ["x"]))
