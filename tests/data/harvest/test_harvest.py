import gzip
import json
import random
import threading
import time
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime

import pytest
from support.oai_server import dublin_core, serving, serving_oai

import hmltc
from hmltc import harvest
from hmltc.core.errors import ClusterError, InputError, UsageError
from hmltc.core.storage import Location

DOWN = (503, {}, "Down for maintenance")


@pytest.fixture
def repository():
    with serving_oai(page_size=2) as repository:
        for number in range(5):
            repository.put(
                f"oai:x:{number}", dublin_core(f"Title {number}"), sets=("even",) * (1 - number % 2)
            )
        yield repository


@pytest.fixture
def pauses(monkeypatch):
    pauses = []
    really_sleep = time.sleep

    def sleep(seconds):
        """Other threads, such as Py4J's, must go on sleeping."""
        if threading.current_thread() is threading.main_thread():
            pauses.append(seconds)
        else:
            really_sleep(seconds)

    monkeypatch.setattr(time, "sleep", sleep)
    return pauses


@pytest.fixture
def out(tmp_path):
    return tmp_path / "harvest"


def titles(folder):
    return sorted((paper["id"], paper["title"]) for paper in hmltc.read(folder).table.to_pylist())


def tombstones(folder):
    return sum(
        gzip.decompress(file.read_bytes()).count(b'status="deleted"') for file in folder.glob("records/*")
    )


def counts(result):
    return [result[key] for key in ("records", "added", "changed", "deleted")]


def lists(repository):
    return [request for request in repository.requests if request["verb"] == "ListRecords"]


@pytest.mark.parametrize("granularity", ["YYYY-MM-DDThh:mm:ssZ", "YYYY-MM-DD"])
def test_a_later_run_fetches_the_changes_and_replaces_their_records(repository, out, granularity):
    repository.granularity = granularity
    for identifier, (datestamp, metadata, _) in repository.records.items():
        repository.put(identifier, metadata, datestamp=datestamp)
    assert counts(harvest(repository.url, out=out)) == [5, 5, 0, 0]
    repository.put("oai:x:1", dublin_core("Ebb\x0b&#11;&amp; flow"))
    repository.put("oai:x:5", dublin_core("New"))
    repository.delete("oai:x:0")
    result = harvest(repository.url, out=out)
    assert (counts(result), result["unchanged"]) == ([5, 1, 1, 1], 0)
    assert [title for _, title in titles(out)] == ["Ebb & flow", "Title 2", "Title 3", "Title 4", "New"]
    assert tombstones(out) == 1

    written = {file: file.stat().st_mtime_ns for file in (out / "records").iterdir()}
    assert counts(harvest(repository.url, out=out)) == [5, 0, 0, 0]
    assert written == {file: file.stat().st_mtime_ns for file in (out / "records").iterdir()}


def test_a_change_that_shows_late_is_not_missed(repository, out):
    changed_at = repository.tick()
    harvest(repository.url, out=out)
    repository.put("oai:x:1", dublin_core("Late"), datestamp=changed_at)
    assert harvest(repository.url, out=out)["changed"] == 1


@pytest.mark.parametrize("token_expires", [False, True])
def test_a_run_that_stopped_is_refused_as_input_and_then_resumed(repository, out, pauses, token_expires):
    repository.faults.extend([None, None, *[DOWN] * 5])
    with pytest.raises(ClusterError, match="answered 503"):
        harvest(repository.url, out=out)
    assert json.loads((out / "harvest.json").read_text())["complete"] is False
    with pytest.raises(InputError, match="not complete"):
        hmltc.read(out)

    repository.put("oai:x:0", dublin_core("Changed meanwhile"))
    repository.requests.clear()
    if token_expires:
        repository.tokens.clear()
    result = harvest(repository.url, out=out)
    assert (result["resumed"], result["records"], titles(out)[0][1]) == (True, 5, "Changed meanwhile")
    assert len(lists(repository)) == (5 if token_expires else 2)


def test_a_run_may_die_at_any_write(repository, out, monkeypatch):
    rng = random.Random(0)
    write = Location.write_bytes

    def dying(file, content):
        if rng.random() < 0.2:
            raise KeyboardInterrupt
        write(file, content)

    monkeypatch.setattr(Location, "write_bytes", dying)
    expected = {f"oai:x:{number}": f"Title {number}" for number in range(5)}
    deaths = 0
    for night in range(40):
        identifier = f"oai:x:{rng.randrange(8)}"
        if night % 3 == 0 and expected.pop(identifier, None):
            repository.delete(identifier)
        else:
            expected[identifier] = f"Night {night}"
            repository.put(identifier, dublin_core(expected[identifier]))
        try:
            harvest(repository.url, out=out, full=night % 7 == 6)
        except KeyboardInterrupt:
            deaths += 1
        else:
            assert titles(out) == sorted(expected.items())
    assert 10 < deaths < 35


def test_retry_after_is_honoured_in_both_forms(repository, out, pauses):
    in_a_minute = format_datetime(datetime.now(UTC) + timedelta(seconds=60), usegmt=True)
    repository.faults.extend(
        [(503, {"Retry-After": "7"}, ""), (429, {"Retry-After": in_a_minute}, "<html/>")]
    )
    assert harvest(repository.url, out=out)["records"] == 5
    assert pauses == [7, pytest.approx(55, abs=5)]
    repository.faults.append((503, {"Retry-After": "86400"}, ""))
    with pytest.raises(ClusterError, match="a pause of 86,400 s"):
        harvest(repository.url, out=out)


def test_a_page_that_is_cut_short_does_not_end_the_list(repository, out):
    repository.faults.extend([None, lambda text: text.partition("<resumptionToken")[0]])
    with pytest.raises(InputError, match="cut short, near the record oai:x:3"):
        harvest(repository.url, out=out)
    assert harvest(repository.url, out=out)["records"] == 5


def announcing(total):
    return lambda text: text.replace("<resumptionToken>", f'<resumptionToken completeListSize="{total}">')


def no_match(text):
    return text.partition("<ListRecords>")[0] + '<error code="noRecordsMatch"/></OAI-PMH>'


@pytest.mark.parametrize("first_page", [None, announcing(5)])
def test_no_match_in_the_middle_of_a_list_is_not_its_end(repository, out, first_page):
    repository.faults.extend([first_page, no_match])
    assert harvest(repository.url, out=out)["records"] == 5


def test_a_list_that_keeps_breaking_off_deletes_nothing(repository, out):
    harvest(repository.url, out=out)
    repository.faults.extend([announcing(5), no_match] * 2)
    with pytest.raises(ClusterError, match="after 2 of 5 records"):
        harvest(repository.url, out=out, full=True)
    with pytest.raises(InputError, match="not complete"):
        hmltc.read(out)
    assert counts(harvest(repository.url, out=out)) == [5, 0, 0, 0]


def test_a_total_that_is_always_too_high_stops_only_deletions(repository, out, caplog):
    harvest(repository.url, out=out)
    del repository.records["oai:x:0"]
    repository.faults.extend([announcing(9)] * 4)
    assert counts(harvest(repository.url, out=out, full=True)) == [5, 0, 0, 0]
    assert "announces 9 records and twice sent 4" in caplog.text


def test_a_list_that_never_ends(repository, out):
    pages = []
    repository.faults.extend([lambda text: pages.append(text) or text, lambda text: pages[0]])
    with pytest.raises(InputError, match="the same page again"):
        harvest(repository.url, out=out)


def test_deletions_that_are_not_reported_are_found_by_a_full_harvest(repository, out):
    repository.deleted_record = "no"
    harvest(repository.url, out=out)
    repository.delete("oai:x:0")
    assert "--full" in harvest(repository.url, out=out)["notes"][0]
    assert counts(harvest(repository.url, out=out, full=True)) == [4, 0, 0, 1]
    assert tombstones(out) == 1


def test_the_folder_remembers_its_set_and_format(repository, out):
    assert "no records in the set 'evne'" in harvest(repository.url, out=out, set="evne")["notes"][0]
    assert harvest(repository.url, out=out, set="even", metadata_prefix="marc21")["records"] == 3
    harvest(repository.url, out=out)
    assert lists(repository)[-1].items() >= {"set": "even", "metadataPrefix": "marc21"}.items()
    with pytest.raises(UsageError, match=r"\(marc21, set even\)\. Choose another output"):
        harvest(repository.url, out=out, set="odd")
    assert harvest(repository.url, out=out, set="", full=True)["records"] == 5


def test_a_key_is_sent_and_not_stored(repository, out):
    harvest(repository.url.replace("//", "//user:hunter2@") + "?apikey=sesame", out=out)
    assert {request["apikey"] for request in repository.requests} == {"sesame"}
    stored = (out / "harvest.json").read_text()
    assert "hunter2" not in stored
    assert "sesame" not in stored


def test_mistakes_are_named(repository, out, tmp_path):
    with pytest.raises(UsageError, match="it offers: oai_dc, marc21"):
        harvest(repository.url, out=out, metadata_prefix="marcxml")
    with pytest.raises(UsageError, match="base URL"):
        harvest(repository.url + "?verb=ListRecords", out=out)
    with pytest.raises(UsageError, match="is not a harvest"):
        harvest(repository.url, out=tmp_path)
    answers = {
        "not in OAI-PMH": (200, {}, "Welcome to our OAI-PMH server"),
        "answered 404": (404, {}, "<html/>"),
        "has moved to http://localhost": (
            302,
            {"Location": repository.url.replace("127.0.0.1", "localhost")},
            "",
        ),
    }
    for message, answer in answers.items():
        with serving(lambda path, answer=answer: answer) as url, pytest.raises(UsageError, match=message):
            harvest(url, out=out)


def test_a_redirect_on_the_same_machine_is_followed(repository, out):
    with serving(lambda path: (301, {"Location": repository.url + path[1:]}, "")) as url:
        assert harvest(url, out=out)["records"] == 5


def test_the_command(repository, out, cli):
    shown = cli("harvest", repository.url, "--out", out, "--set", "even").out
    assert shown.splitlines() == [
        "Harvested every record: 3 added, 0 changed, 0 deleted.",
        f"{out} is complete, with 3 records in oai_dc.",
    ]
