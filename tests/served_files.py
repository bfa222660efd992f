"""A web server on loopback for the tests of downloads, and archives for it to serve."""

import contextlib
import hashlib
import http.server
import io
import tarfile
import threading
import urllib.parse
import zipfile

import pytest


class _Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        server, name = self.server, urllib.parse.unquote(self.path[1:])
        server.requests.append(name)
        if name not in server.files:
            self.send_error(404)
            return
        content, is_cut = server.files[name], len(server.requests) <= server.cuts
        self.send_response(200)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content[: len(content) // 2] if is_cut else content)

    def log_message(self, *arguments):
        pass


class _Server(http.server.HTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/"
        self.files, self.requests = {}, []
        #: How many of the first answers break off halfway.
        self.cuts = 0

    def offer(self, name, content):
        """The address and the md5 of `content`, which is served from now on."""
        self.files[name] = content
        return self.url + name, hashlib.md5(content).hexdigest()


@contextlib.contextmanager
def serving():
    with _Server() as server, pytest.MonkeyPatch.context() as patch:
        patch.setenv("no_proxy", "127.0.0.1")
        thread = threading.Thread(target=server.serve_forever, args=(0.002,))
        thread.start()
        try:
            yield server
        finally:
            server.shutdown()
            thread.join()


def tarred(files, mode="w:gz"):
    """A tar of bytes by name. Text in their place is the target of a link."""
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode=mode) as archive:
        for name, content in files.items():
            info = tarfile.TarInfo(name)
            if isinstance(content, str):
                info.type, info.linkname, content = tarfile.SYMTYPE, content, b""
            info.size = len(content)
            archive.addfile(info, io.BytesIO(content))
    return buffer.getvalue()


def zipped(files):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()
