"""Subjects in MARC 21 bibliographic records: coding them, and merging them into a library's own records."""
