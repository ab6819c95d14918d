"""Finding a night's papers, read in the way that the index remembers."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from hmltc.commands.options.base import as_inputs
from hmltc.commands.options.classify import ClassifyOptions
from hmltc.commands.paper_inputs import PaperInputs
from hmltc.core.errors import InputError
from hmltc.data.paper_fields import METADATA_FIELDS
from hmltc.data.readers.base import ReadOptions, Source
from hmltc.data.readers.formats import FORMATS
from hmltc.data.readers.notes import encoding_of, survey_of
from hmltc.index.index_settings import IndexSettings, has_koha_ids
from hmltc.index.index_versions import Version
from hmltc.index.job import ClassifyJob


def find_papers(
    options: ClassifyOptions, settings: IndexSettings, previous: Version | None, model_fields: Sequence[str]
) -> PaperInputs:
    def as_needed(source: Source) -> Source:
        reading = replace(source.options, koha_ids=previous is None or has_koha_ids(previous))
        if reading.encoding and not options.encoding and _is_unicode(source):
            reading = replace(reading, encoding=None)  # The remembered one would garble it.
        return replace(source, options=reading, skipped=frozenset(METADATA_FIELDS).difference(model_fields))

    papers = _find(options, settings)
    return replace(
        papers, items=[as_needed(item) if isinstance(item, Source) else item for item in papers.items]
    )


def _find(options: ClassifyOptions, settings: IndexSettings) -> PaperInputs:
    """Changes often come from another system than snapshots do, so what is remembered may not fit them."""
    inputs = as_inputs(options.inputs)
    given = options.reading

    def find(reading: ReadOptions) -> PaperInputs:
        return PaperInputs.find(inputs, reading, may_be_empty=options.delta)

    try:
        papers = find(settings.reading)
        if settings.format != given.format and papers.files and not survey_of(papers.files[0]).papers:
            with suppress(InputError):  # In the remembered format, every record may be rejected.
                return find(replace(settings.reading, format=None))
        return papers
    except InputError as error:
        if settings.reading == given:
            raise
        refusal = error
    # Neither another format nor the lack of these columns can change a paper's id or text.
    needed = {name: column for name, column in settings.fields.items() if name not in ("deleted", "labels")}
    with suppress(InputError):
        return find(ReadOptions(given.format, settings.encoding, needed | dict(given.fields)))
    try:
        papers = find(given)
    except InputError:
        raise refusal from None
    # A file of tombstones needs no other column.
    if any(survey_of(source).papers for source in papers.files):
        raise InputError(
            f"{refusal} The index remembers how its input is read. To change that, give --field, --format or "
            "--encoding again, or add --forget field, --forget format or --forget encoding."
        )
    return papers


def _is_unicode(source: Source) -> bool:
    detected = encoding_of(replace(source, options=replace(source.options, encoding=None)))
    return (detected or "").startswith("utf")


def id_fields(job: ClassifyJob) -> dict[str, str]:
    """By format, where the index's ids were read from. A delta adds only to what the last snapshot showed."""
    found = dict(job.previous.manifest["id_fields"]) if job.previous and job.delta else {}
    for source in job.inputs.sources:
        if source.format not in found:
            found[source.format] = source.options.fields.get("id") or FORMATS[source.format].fields(
                source
            ).get("id", "")
    return found
