"""Publishing on a store whose copies take longer than Arrow waits by default."""

import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from hmltc import ClusterError
from hmltc.core.storage import Location

pytestmark = pytest.mark.engine


class SlowCopies(BaseHTTPRequestHandler):
    def do_PUT(self):
        self.server.requests.append(("PUT", self.path))
        if "forbidden" in self.path:
            self.reply(403, b"<Error><Code>AccessDenied</Code></Error>")
        elif "x-amz-copy-source" in self.headers:
            time.sleep(7)
            self.reply(200, b"<CopyObjectResult><ETag>a</ETag></CopyObjectResult>")
        else:
            self.reply(200)

    def do_DELETE(self):
        self.server.requests.append(("DELETE", self.path))
        self.reply(204)

    def reply(self, status, body=b""):
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


@pytest.fixture
def store():
    with ThreadingHTTPServer(("127.0.0.1", 0), SlowCopies) as server:
        server.requests = []
        threading.Thread(target=server.serve_forever, daemon=True).start()
        options = f"endpoint_override=127.0.0.1:{server.server_port}&scheme=http&region=us-east-1"
        yield Location.of(f"s3://key:secret@bucket?{options}"), server.requests
        server.shutdown()


def test_a_slow_copy_is_waited_for(store):
    bucket, requests = store
    (bucket / "draft").move_to(bucket / "model")
    assert requests == [("PUT", "/bucket/model"), ("DELETE", "/bucket/draft")]


def test_a_copy_that_fails_is_one_of_our_errors(store):
    bucket, _ = store
    with pytest.raises(ClusterError, match="did not put s3://bucket/forbidden in place"):
        (bucket / "draft").move_to(bucket / "forbidden")
