"""A proxy before a test's host, which does to requests what networks and gateways do."""

import contextlib
import http.client
import http.server
import socket
import threading
from urllib.parse import urlsplit


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        body = self.rfile.read(int(self.headers["content-length"]))
        fate = self.server.fates.pop(0) if self.server.fates else None
        self.server.seen.append(self.path)
        if len(body) > self.server.most_bytes:
            fate = 413
        if isinstance(fate, int):
            self.send_error(fate)
            return
        host = http.client.HTTPConnection(self.server.host)
        # A worker's stream is broken off when its test, or its host, ends.
        with contextlib.closing(host), contextlib.suppress(OSError, http.client.IncompleteRead):
            host.request(self.command, self.path, body, dict(self.headers))
            answer = host.getresponse()
            if fate == "lose":
                self.close_connection = True
                return
            self.send_response(answer.status)
            self.send_header("transfer-encoding", "chunked")
            self.end_headers()
            while chunk := answer.read1():
                self.wfile.write(b"%x\r\n%b\r\n" % (len(chunk), chunk))
            self.wfile.write(b"0\r\n\r\n")

    do_GET = do_POST

    def log_message(self, *_):
        pass


@contextlib.contextmanager
def proxy(url, *fates, most_bytes=1 << 30):
    """Each fate is that of one request: a status to answer with, or "lose" for an answer that never arrives."""
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.host = urlsplit(url).netloc
        server.fates = list(fates)
        server.most_bytes = most_bytes
        server.seen = []
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        yield server
        server.shutdown()


@contextlib.contextmanager
def dead_host():
    """The URL of a port that the test holds, and does not listen on."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{held.getsockname()[1]}"
