"""`hmltc harvest`."""

import logging
from collections import Counter
from contextlib import closing, suppress
from datetime import UTC, datetime, timedelta
from typing import TypedDict

from hmltc.commands.options.command import command
from hmltc.commands.options.harvest import HarvestOptions
from hmltc.core import progress
from hmltc.core.errors import InputError, UsageError
from hmltc.core.locks import LOCK, lock
from hmltc.core.redaction import redact
from hmltc.core.storage import Location
from hmltc.data.harvest.folder import (
    FORMAT_VERSION,
    STATE_FILE,
    HarvestSource,
    MergeCounts,
    State,
    UnfinishedRun,
    delete_pages,
    has_records,
    merge_pages,
    read_state,
    save_page,
)
from hmltc.data.harvest.repository import BrokenListError, Page, Repository, RepositoryFacts

log = logging.getLogger(__name__)

_LEAST_SHARE = 0.9  # of the announced records, that a whole list must bring


class HarvestResult(TypedDict):
    """What `hmltc.harvest` returns."""

    out: str
    metadata_prefix: str
    set: str | None
    complete: bool  # always true, since a run that cannot finish raises an error
    resumed: bool  # whether it went on with a run that had stopped
    since: str | None  # the time from which changes were fetched; null if every record was
    records: int  # in the folder, without the deleted ones
    added: int
    changed: int
    deleted: int
    unchanged: int  # fetched again, and found the same
    notes: list[str]


@command(HarvestOptions)
def harvest(options: HarvestOptions) -> HarvestResult:
    """Fetch a repository's records by OAI-PMH into a folder, and on later runs only what changed.

    Args:
        The fields of `HarvestOptions`.

    Returns:
        The number of `records` in the folder, and how many were `added`, `changed` and `deleted`.

    Raises:
        UsageError: The address, set or format is wrong, or `out` holds something else.
        InputError: The repository sent damaged XML.
        ClusterError: The repository cannot be reached, or stays busy. The next run goes on from there.
        BusyError: Another run is writing `out`.

    Example:
        >>> hmltc.harvest("https://library.example.org/oai", out="records", metadata_prefix="marc21")["added"]
    """
    folder = Location.of(options.out)
    _starting_state(folder, options)  # A wrong folder is refused before anything is fetched or made.
    with closing(Repository(options.url)) as repository:
        identity = repository.identify()
        try:
            folder.make_folder()
        except OSError as error:
            raise UsageError(f"Cannot create {folder}: {error}") from None
        with lock(folder):
            state = _starting_state(folder, options)
            return _update(folder, state, repository, identity, options.full)


def _starting_state(folder: Location, options: HarvestOptions) -> State:
    stored = read_state(folder) if folder.is_folder() else None
    is_empty = not folder.exists() or (
        folder.is_folder()
        and all(entry.name.startswith((LOCK, f".{STATE_FILE}")) for entry in folder.children())
    )
    if stored is None and not is_empty:
        raise UsageError(f"{folder} exists and is not a harvest, so it stays. Choose another output.")
    earlier = stored["source"] if stored else HarvestSource(url="", metadata_prefix="oai_dc", set=None)
    source = HarvestSource(
        url=redact(options.url).rstrip("/?"),
        metadata_prefix=options.metadata_prefix or earlier["metadata_prefix"],
        set=earlier["set"] if options.set is None else options.set or None,
    )
    if stored and source == earlier:
        return stored
    if stored and not options.full and has_records(folder):
        set_ = f", set {earlier['set']}" if earlier["set"] else ""
        raise UsageError(
            f"{folder} is a harvest of {earlier['url']} ({earlier['metadata_prefix']}{set_}). "
            "Choose another output, or replace its records with --full."
        )
    return State(
        kind="harvest",
        format_version=FORMAT_VERSION,
        complete=False,
        source=source,
        next_since=None,
        unfinished=None,
    )


def _update(
    folder: Location, state: State, repository: Repository, identity: RepositoryFacts, full: bool
) -> HarvestResult:
    outcomes: Counter[str] = Counter()
    stopped = state["unfinished"]
    if stopped and full and stopped["since"]:
        stopped = None  # It asked only for changes, which the whole list has too.
    if stopped:
        log.info("Going on with the harvest that stopped after %s pages.", f"{stopped['pages']:,}")
        outcomes += _run(folder, state, repository, identity, stopped).outcomes
    # After a run that stopped days ago, the changes since its start are still due.
    since = None if full and not stopped else state["next_since"]
    merged = _run(folder, state, repository, identity, _new_run(identity, since))
    outcomes += merged.outcomes

    source = state["source"]
    notes = []
    if since and not identity.reports_deletions:
        notes.append(
            "The repository does not report deleted records. To find them, harvest with --full now and then."
        )
    if not merged.records:
        notes.append(
            "The repository has no records" + (f" in the set {source['set']!r}." if source["set"] else ".")
        )
    return HarvestResult(
        out=str(folder),
        metadata_prefix=source["metadata_prefix"],
        set=source["set"],
        complete=True,
        resumed=bool(stopped),
        since=stopped["since"] if stopped else since,
        records=merged.records,
        added=outcomes["added"],
        changed=outcomes["changed"],
        deleted=outcomes["deleted"],
        unchanged=outcomes["unchanged"],
        notes=notes,
    )


def _new_run(identity: RepositoryFacts, since: str | None) -> UnfinishedRun:
    return UnfinishedRun(started=identity.now, since=since, token=None, pages=0, records=0, total=None)


def _run(
    folder: Location, state: State, repository: Repository, identity: RepositoryFacts, run: UnfinishedRun
) -> MergeCounts:
    """Fetch the rest of one list of records, and merge it into the folder."""
    try:
        _fetch(folder, state, repository, identity, run)
    except BrokenListError as error:
        log.info("%s The list is fetched from its start.", error)
        run = _new_run(identity, run["since"])
        _fetch(folder, state, repository, identity, run, ended_after=error.records)
    if is_short := _is_short(run, run["records"]):
        log.warning(
            "The repository announces %s records and twice sent %s, so no missing one is taken for deleted.",
            f"{run['total']:,}",
            f"{run['records']:,}",
        )
    merged = merge_pages(folder, is_whole=run["since"] is None and not is_short)
    state.update(
        {"complete": True, "next_since": _next_since(run["started"], merged.newest), "unfinished": None}
    )
    (folder / STATE_FILE).write_json(state)
    delete_pages(folder)
    return merged


def _fetch(
    folder: Location,
    state: State,
    repository: Repository,
    identity: RepositoryFacts,
    run: UnfinishedRun,
    ended_after: int | None = None,
) -> None:
    """Each page is saved with the token of the next, so that a run may stop at any moment."""
    source = state["source"]
    since = run["since"] if identity.has_seconds or not run["since"] else run["since"].partition("T")[0]
    page: Page | None = None
    with progress.task("Harvesting") as task:
        while not run["pages"] or run["token"]:
            previous = page
            if run["token"]:
                page = repository.next_page(run["token"])
            else:
                page = repository.first_page(source["metadata_prefix"], source["set"], since)
            if page == previous:
                raise InputError(f"{repository.url} sends the same page again and again. Tell its keepers.")
            run["total"] = page.total or run["total"]
            if page.token is None:
                _check_end(repository.url, run, page, ended_after)
            if not run["pages"]:
                # The earlier run's token must not outlive its pages.
                state.update({"complete": False, "unfinished": run})
                (folder / STATE_FILE).write_json(state)
                delete_pages(folder)
            save_page(folder, run["pages"] + 1, page.records)
            run.update({"token": page.token, "pages": run["pages"] + 1})
            run["records"] += len(page.records)
            (folder / STATE_FILE).write_json(state)
            task.total = run["total"]
            task.done = run["records"]


def _check_end(url: str, run: UnfinishedRun, last: Page, ended_after: int | None) -> None:
    """Refuse an end that may have come too soon, unless an earlier fetch `ended_after` as many records."""
    records = run["records"] + len(last.records)
    total = run["total"]
    if last.is_refusal and total:
        is_trusted = records >= total
    else:
        is_trusted = records == ended_after or not (last.is_refusal or _is_short(run, records))
    if not is_trusted:
        announced = f" of {total:,}" if total else ""
        raise BrokenListError(f"{url} broke off its list after {records:,}{announced} records.", records)


def _is_short(run: UnfinishedRun, records: int) -> bool:
    """A total may be an estimate, and some repositories give that of all their records with a list of changes."""
    return run["since"] is None and records < _LEAST_SHARE * (run["total"] or 0)


def _next_since(started: str, newest: str) -> str | None:
    """The start of the run, or just after its newest record if that is earlier.

    A repository whose index lags, as DSpace's does, shows a change later than the datestamp that it gives it.
    """
    times = []
    for text, step in (
        (started, timedelta()),
        (newest, timedelta(seconds=1) if "T" in newest else timedelta(days=1)),
    ):
        with suppress(ValueError):
            time = datetime.fromisoformat(text)
            times.append(time.replace(tzinfo=time.tzinfo or UTC).astimezone(UTC) + step)
    return f"{min(times):%Y-%m-%dT%H:%M:%SZ}" if times else None
