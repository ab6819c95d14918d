"""Taxonomies as tables: a row for each topic, with its parents, its levels or its path."""

from hmltc.core.storage import Location
from hmltc.data.taxonomy.formats.builder import TaxonomyBuilder
from hmltc.data.taxonomy.formats.tables.kinds import read_kinds
from hmltc.data.taxonomy.formats.tables.levels import read_levels
from hmltc.data.taxonomy.formats.tables.links import read_links
from hmltc.data.taxonomy.formats.tables.paths import read_paths
from hmltc.data.taxonomy.formats.tables.table import Table
from hmltc.data.taxonomy.tree import Taxonomy


def read_table(file: Location, language: str | None) -> Taxonomy:
    table = Table.read(file, language)
    builder = TaxonomyBuilder(file)
    table.drop_totals(builder.problems)
    if table.has("kind") or table.has("subfields"):
        read_kinds(table, builder.problems)
    if table.headings.levels:
        read_levels(table, builder)
    elif table.has("path") and not table.has("parent"):
        read_paths(table, builder)
    else:
        read_links(table, builder)
    for column in table.headings.unknown:
        if any(table.cells[column]) and (note := table.headings.unused_column_note(column)):
            builder.problems.append(note)
    del table  # The builder needs as much memory again.
    return builder.build()
