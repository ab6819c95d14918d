"""An OAI-PMH repository on loopback, written from the protocol's specification."""

import threading
from collections import deque
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit
from xml.sax.saxutils import escape

PREFIXES = ("oai_dc", "marc21")


def dublin_core(title, description="Tides rise and fall twice a day."):
    return (
        '<dc xmlns="http://www.openarchives.org/OAI/2.0/oai_dc/" xmlns:e="http://purl.org/dc/elements/1.1/">\n'
        f"<e:title>{title}</e:title>\n<e:description>{description}</e:description></dc>"
    )


class OaiRepository:
    """Its clock moves on a day with each change and request. A record is served as it was put, under any prefix.

    `faults` has an entry for each of the next requests for records: None to answer as usual, a function that
    changes the answer's text, or a status with its headers and body.
    """

    def __init__(self, page_size):
        self.url = None
        self.page_size = page_size
        self.granularity = "YYYY-MM-DDThh:mm:ssZ"
        self.deleted_record = "persistent"
        self.records = {}  # identifier → datestamp, metadata or None, and sets
        self.requests = []
        self.faults = deque()
        self.tokens = {}
        self._now = datetime(2026, 1, 1, tzinfo=UTC)

    def tick(self):
        self._now += timedelta(days=1)
        return f"{self._now:%Y-%m-%dT%H:%M:%SZ}"

    def put(self, identifier, metadata, sets=(), datestamp=None):
        """Add or replace a record. `metadata` is one XML element, such as a MARCXML record."""
        self.records[identifier] = ((datestamp or self.tick())[: len(self.granularity)], metadata, sets)

    def delete(self, identifier):
        self.put(identifier, None, self.records[identifier][2])
        if self.deleted_record == "no":
            del self.records[identifier]

    def answer(self, query):
        self.requests.append(query)
        fault = self.faults.popleft() if self.faults and query.get("verb") == "ListRecords" else None
        if isinstance(fault, tuple):
            return fault
        text = (
            '<?xml version="1.0" encoding="UTF-8"?>\n<OAI-PMH xmlns="http://www.openarchives.org/OAI/2.0/">'
            f"<responseDate>{self.tick()}</responseDate><request>{self.url}</request>{self._content(query)}</OAI-PMH>"
        )
        return 200, {"Content-Type": "text/xml"}, fault(text) if fault else text

    def _content(self, query):
        match query.get("verb"):
            case "Identify":
                policy = f"<deletedRecord>{self.deleted_record}</deletedRecord>"
                return f"<Identify>{policy}<granularity>{self.granularity}</granularity></Identify>"
            case "ListMetadataFormats":
                formats = (
                    f"<metadataFormat><metadataPrefix>{p}</metadataPrefix></metadataFormat>" for p in PREFIXES
                )
                return f"<ListMetadataFormats>{''.join(formats)}</ListMetadataFormats>"
            case "ListRecords":
                return self._list_records(query)
        return '<error code="badVerb"/>'

    def _list_records(self, query):
        if token := query.get("resumptionToken"):
            if query.keys() & {"metadataPrefix", "set", "from"}:
                return '<error code="badArgument">A token stands alone.</error>'
            if token not in self.tokens:
                return '<error code="badResumptionToken">It has expired.</error>'
            waiting = self.tokens[token]
        elif query.get("metadataPrefix") not in PREFIXES:
            return '<error code="cannotDisseminateFormat"/>'
        elif len(query.get("from", "")) > len(self.granularity):
            return '<error code="badArgument">The date is too fine.</error>'
        else:
            waiting = [
                identifier
                for identifier, (datestamp, _, sets) in self.records.items()
                if datestamp >= query.get("from", "") and ("set" not in query or query["set"] in sets)
            ]
        if not waiting:
            return '<error code="noRecordsMatch"/>'
        rest = waiting[self.page_size :]
        token = f"page & {len(self.requests)}" if rest else ""
        self.tokens[token] = rest
        records = "\n".join(map(self._record, waiting[: self.page_size]))
        return f"<ListRecords>{records}<resumptionToken>{escape(token)}</resumptionToken></ListRecords>"

    def _record(self, identifier):
        datestamp, metadata, _ = self.records[identifier]
        header = f"<identifier>{escape(identifier)}</identifier><datestamp>{datestamp}</datestamp>"
        if metadata is None:
            return f'<record><header status="deleted">{header}</header></record>'
        return f"<record><header>{header}</header>\n<metadata>{metadata}</metadata></record>"


@contextmanager
def serving(answer):
    """A loopback server's address. `answer` takes a path with its query, and gives status, headers and body."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            status, headers, body = answer(self.path)
            content = body.encode() if isinstance(body, str) else body
            self.send_response(status)
            for name, value in ({"Content-Length": len(content)} | headers).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(content)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        thread = threading.Thread(target=server.serve_forever, args=(0.01,))
        thread.start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
            thread.join()


@contextmanager
def serving_oai(page_size=50):
    repository = OaiRepository(page_size)
    with serving(lambda path: repository.answer(dict(parse_qsl(urlsplit(path).query)))) as address:
        repository.url = f"{address}/oai"
        yield repository
