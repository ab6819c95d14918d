site_name: hmltc
site_description: Files a library's papers under its own subject taxonomy
use_directory_urls: false # So that the site also opens from a folder.
strict: true
validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn
hooks:
  - scripts/reference_pages.py
theme:
  name: material
  font: false # The pages fetch nothing from another address.
  features: [content.code.copy, navigation.sections, search.highlight]
  palette:
    primary: blue grey
markdown_extensions:
  - pymdownx.superfences
  - toc: { permalink: true }
nav:
  - Overview: index.md
  - Install: install.md
  - Tutorial: tutorial.md
  - Guides:
      - Start with no labels: no-labels.md
      - Index a catalogue unattended: catalogue.md
      - Harvest a repository: harvest.md
      - Review: review.md
      - Judge a model: evaluation.md
      - Retrain and promote: experiments.md
      - Find missing themes: themes.md
      - Serve suggestions: serve.md
      - Run on a cluster: operations.md
      - Come from Annif: from-annif.md
      - Reproduce the papers: papers.md
  - Explanations:
      - The index: nightly-index.md
      - Unfamiliar papers and drift: drift.md
      - Evidence: explanations.md
      - Choosing a recipe: training.md
      - Recipes:
          - wide: wide.md
          - fast: fast.md
          - weak: weak.md
          - encoder: encoder.md
          - ensemble and student: combining.md
          - scihtc: scihtc.md
          - hiercon: hiercon.md
          - weshclass: weshclass.md
          - dataless: dataless.md
          - Concepts: concepts.md
      - Benchmarks: benchmarks.md
      - At a national scale: scale.md
  - Reference:
      - Commands: reference/commands.md
      - Recipes' settings: reference/settings.md
      - Python: reference/python.md
      - Rows and folders: rows.md
      - Formats of papers: formats.md
      - Taxonomies: taxonomies.md
      - MARC: marc.md
      - Exports: exports.md
      - Spark: spark.md
      - Glossary: glossary.md
      - Changelog: changelog.md
  - For developers:
      - Architecture: architecture.md
      - Adding to hmltc: extending.md
