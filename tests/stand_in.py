"""A data service on loopback, with a clock that moves only when the client waits."""

import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

from grbray.instruments import download


class Clock:
    now = 0.0

    def monotonic(self):
        return self.now

    def sleep(self, seconds):
        self.now += seconds


class Quiet(BaseHTTPRequestHandler):
    def answer(self, body, status=200, headers=(), lost=0):
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **dict(headers)}.items():
            self.send_header(name, str(value))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body[: len(body) - lost])

    def log_message(self, *_):
        pass


@contextmanager
def serving(handler, monkeypatch, folder):
    with HTTPServer(("127.0.0.1", 0), handler) as server:
        server.clock = Clock()
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        monkeypatch.setenv("GRBRAY_ARCHIVE_URL", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("GRBRAY_CACHE", str(folder / "cache"))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr(download, "time", server.clock)
        yield server
        server.shutdown()
