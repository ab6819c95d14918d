"""Finding a night's papers, read in the way that the index remembers."""

from collections.abc import Sequence
from dataclasses import replace

from hmltc.commands.options.base import as_inputs
from hmltc.commands.options.classify import ClassifyOptions
from hmltc.commands.paper_inputs import PaperInputs
from hmltc.core.errors import InputError
from hmltc.data.readers.base import ReadOptions, Source
from hmltc.data.readers.formats import FORMATS
from hmltc.data.readers.notes import encoding_of, reading_notes, survey_of
from hmltc.index.index_settings import IndexSettings
from hmltc.index.job import ClassifyJob
from hmltc.index.record_fields import RecordFields


def find_papers(
    options: ClassifyOptions, settings: IndexSettings, model_fields: Sequence[str]
) -> PaperInputs:
    papers = _find(options, settings)
    if settings.encoding and not options.encoding:
        items = [_unicode_as_it_is(item) if isinstance(item, Source) else item for item in papers.items]
        papers = replace(papers, items=items)
    return papers


def _find(options: ClassifyOptions, settings: IndexSettings) -> PaperInputs:
    """Changes often come from another system than snapshots do, so what is remembered may not fit them."""
    inputs = as_inputs(options.inputs)
    given = options.reading

    def find(reading: ReadOptions) -> PaperInputs:
        return PaperInputs.find(inputs, reading, may_be_empty=options.delta)

    try:
        return find(settings.reading)
    except InputError as error:
        if settings.reading == given:
            raise
        refusal = error
    # Neither another format nor the lack of these columns can change a paper's id or text.
    needed = {name: column for name, column in settings.fields.items() if name not in ("deleted", "labels")}
    try:
        return find(ReadOptions(given.format, settings.encoding, needed | dict(given.fields)))
    except InputError:
        pass
    try:
        papers = find(given)
    except InputError:
        raise refusal from None
    if any(
        survey_of(source).papers for source in papers.files
    ):  # A file of tombstones needs no other column.
        raise InputError(
            f"{refusal} The index remembers how its input is read. To change that, give --field, --format or "
            "--encoding again, or add --forget field, --forget format or --forget encoding."
        )
    return papers


def _unicode_as_it_is(source: Source) -> Source:
    """A remembered encoding would garble a file that is plainly Unicode."""
    detected = replace(source, options=replace(source.options, encoding=None))
    return detected if (encoding_of(detected) or "").startswith("utf") else source


def input_notes(files: Sequence[Source], fields: RecordFields) -> list[str]:
    return reading_notes(files)


def id_fields(job: ClassifyJob) -> dict[str, str]:
    """By format, where the index's ids were read from. A delta adds only to what the last snapshot showed."""
    found = dict(job.previous.manifest["id_fields"]) if job.previous and job.delta else {}
    for source in job.inputs.sources:
        if source.format not in found:
            found[source.format] = source.options.fields.get("id") or FORMATS[source.format].fields(
                source
            ).get("id", "")
    return found
