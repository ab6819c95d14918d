"""What each predicate says about a topic, in SKOS, MADS/RDF, GND's ontology and MeSH RDF."""

from functools import lru_cache

PREFIXES = {
    "rdf": "http://www.w3.org/1999/02/22-rdf-syntax-ns#",
    "rdfs": "http://www.w3.org/2000/01/rdf-schema#",
    "owl": "http://www.w3.org/2002/07/owl#",
    "dcterms": "http://purl.org/dc/terms/",
    "skos": "http://www.w3.org/2004/02/skos/core#",
    "skosxl": "http://www.w3.org/2008/05/skos-xl#",
    "isothes": "http://purl.org/iso25964/skos-thes#",
    "madsrdf": "http://www.loc.gov/mads/rdf/v1#",
    "bflc": "http://id.loc.gov/ontologies/bflc/",
    "gndo": "https://d-nb.info/standards/elementset/gnd#",
    "dnbt": "https://d-nb.info/standards/elementset/dnb#",
    "meshv": "http://id.nlm.nih.gov/mesh/vocab#",
}

# GND has a property of names for each kind of thing, and that tells the kind more simply than its 60 classes do.
_GND_KINDS = {
    "SubjectHeading": "topic",
    "PlaceOrGeographicName": "place",
    "Person": "person",
    "Family": "family",
    "CorporateBody": "body",
    "ConferenceOrEvent": "meeting",
    "Work": "title",
}
GND_NAME_ROLES = {f"{kind} name": kind for kind in _GND_KINDS.values()}
NAME_ROLES = ("name", *GND_NAME_ROLES)


def _terms(prefix: str, names: str, start: str = "") -> list[str]:
    return [PREFIXES[prefix] + start + name for name in names.split()]


_ISO_LINKS = "Generic Partitive Instantial"
_GND_LINKS = "Term TermGeneral TermGeneric TermPartitive TermInstantial TermWithMoreThanOneElement"
_PREDICATES = {
    "type": _terms("rdf", "type"),
    "subclass": _terms("rdfs", "subClassOf"),
    "first": _terms("rdf", "first"),
    "rest": _terms("rdf", "rest"),
    # Names and notes
    "name": [
        *_terms("skos", "prefLabel"),
        *_terms("skosxl", "prefLabel"),
        *_terms("madsrdf", "authoritativeLabel"),
    ],
    **{f"{kind} name": _terms("gndo", thing, "preferredNameForThe") for thing, kind in _GND_KINDS.items()},
    "label": _terms("rdfs", "label"),
    "synonym": [
        *_terms("skos", "altLabel hiddenLabel"),
        *_terms("skosxl", "altLabel hiddenLabel"),
        *_terms("madsrdf", "hasVariant hasHiddenVariant"),
        *_terms("gndo", " ".join(_GND_KINDS), "variantNameForThe"),
        *_terms("meshv", "prefLabel altLabel"),
    ],
    "text": [
        *_terms("skosxl", "literalForm"),
        *_terms("rdf", "value"),
        *_terms("madsrdf", "variantLabel elementValue"),
    ],
    "description": [
        *_terms("skos", "definition scopeNote"),
        *_terms("dcterms", "description"),
        *_terms("madsrdf", "note scopeNote definitionNote"),
        *_terms("gndo", "definition biographicalOrHistoricalInformation"),
        *_terms("meshv", "scopeNote"),
    ],
    "notation": [
        *_terms("skos", "notation"),
        *_terms("madsrdf", "code"),
        *_terms("gndo", "gndIdentifier oldAuthorityNumber"),
        *_terms("dnbt", "deprecatedUri"),
    ],
    # Links
    "broader": [
        *_terms("skos", "broader"),
        *_terms("isothes", _ISO_LINKS, "broader"),
        *_terms("madsrdf", "hasBroaderAuthority"),
        *_terms("gndo", _GND_LINKS, "broader"),
        *_terms("meshv", "broaderDescriptor"),
    ],
    "narrower": [
        *_terms("skos", "narrower"),
        *_terms("isothes", _ISO_LINKS, "narrower"),
        *_terms("madsrdf", "hasNarrowerAuthority"),
        *_terms("gndo", _GND_LINKS, "narrower"),
    ],
    "ancestor": _terms("skos", "broaderTransitive"),
    "descendant": _terms("skos", "narrowerTransitive"),
    "successor": [*_terms("dcterms", "isReplacedBy"), *_terms("madsrdf", "useInstead")],
    "replaces": _terms("dcterms", "replaces"),
    # Schemes
    "scheme": [*_terms("skos", "inScheme"), *_terms("madsrdf", "isMemberOfMADSScheme")],
    "top of": [*_terms("skos", "topConceptOf"), *_terms("madsrdf", "isTopMemberOfMADSScheme")],
    "has top": [*_terms("skos", "hasTopConcept"), *_terms("madsrdf", "hasTopMemberOfMADSScheme")],
    "collection": _terms("madsrdf", "isMemberOfMADSCollection"),
    "mapping": [
        *_terms("skos", "exactMatch closeMatch broadMatch narrowMatch relatedMatch mappingRelation"),
        *(
            f"{iri}ExternalAuthority"
            for iri in _terms("madsrdf", "Exact Close Broader Narrower Reciprocal", "has")
        ),
    ],
    # The parts of a heading
    "marc key": _terms("bflc", "marcKey"),
    "components": _terms("madsrdf", "componentList"),
    "elements": _terms("madsrdf", "elementList"),
    "name entity": _terms("gndo", "preferredNameEntityForThePerson"),
    "personal name": _terms("gndo", "personalName"),
    "numeration": _terms("gndo", "counting"),
    "epithet": _terms("gndo", "nameAddition epithetGenericNameTitleOrTerritory"),
    "born": _terms("gndo", "dateOfBirth"),
    "died": _terms("gndo", "dateOfDeath"),
    "creator": _terms("gndo", "firstAuthor firstComposer firstArtist"),
    # MeSH, whose descriptors have concepts, which have terms
    "tree number": _terms("meshv", "treeNumber"),
    "preferred concept": _terms("meshv", "preferredConcept"),
    "concept": _terms("meshv", "concept"),
    "term": _terms("meshv", "preferredTerm term"),
    "active": _terms("meshv", "active"),
}
_ROLES = {predicate: role for role, predicates in _PREDICATES.items() for predicate in predicates}
# A link with one of these roles is stored the other way round, under the role beside it.
INVERSE_ROLES = {
    "narrower": "broader",
    "descendant": "ancestor",
    "has top": "top of",
    "replaces": "replaced by",
}


@lru_cache(1024)
def role_of(predicate: str) -> str | None:
    # OWL has `deprecated`, and vocabularies such as PhySH have one of their own.
    if predicate.endswith(("#deprecated", "/deprecated")):
        return "deprecated"
    return _ROLES.get(predicate.replace("http://d-nb.info/", "https://d-nb.info/"))  # as in GND's older files
