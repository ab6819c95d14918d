"""Papers' ids: the form in which they are kept, and the form in which two are compared."""

import pyarrow as pa
import pyarrow.compute as pc

_PADDING = " \t\n\r\x0b\x0c\xa0\u2002\u2003\u2007\u2009\u200b\u202f\u3000\ufeff"
_DOI = r"(?i)^(?:doi: ?|https?://(?:dx\.)?doi\.org/)?(10\.\d{4,}(?:\.\d+)*/)"


def trimmed_ids(ids: pa.StringArray) -> pa.StringArray:
    """Without the spaces round them. An id that is only spaces is null."""
    ids = pc.utf8_trim(pc.utf8_trim_whitespace(ids), _PADDING)
    return pc.if_else(pc.equal(ids, ""), None, ids)


def comparable_ids(ids: pa.StringArray) -> pa.StringArray:
    """A key per id that is the same for two spellings of it. It is for matching, and is never shown.

    Accents may be composed or not, and a DOI may be in any case, with or without its resolver's address.
    The case of any other id counts. A null stays null, and a key is its own key.
    """
    if pc.string_is_ascii(ids).false_count:
        ids = pc.utf8_normalize(ids, "NFC")
    is_doi = pc.match_substring_regex(ids, _DOI)
    if not is_doi.true_count:
        return ids
    dois = pc.ascii_lower(pc.replace_substring_regex(ids, _DOI, r"\1"))
    return pc.if_else(is_doi, dois, ids)
