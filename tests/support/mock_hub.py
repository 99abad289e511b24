"""A Hugging Face Hub on this machine, which serves folders as models."""

import hashlib
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

COMMIT = "1" * 40


class MockHub(ThreadingHTTPServer):
    def __init__(self, root):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.root = root
        self.address = f"http://127.0.0.1:{self.server_port}"
        self.gates = {}  # the token that opens each gated model
        self.downloads = []
        self.revisions = []  # that config.json was asked for under
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_HEAD(self):
        model, _, rest = self.path.lstrip("/").partition("/resolve/")
        folder, given = self.server.root / model, self.headers.get("Authorization")
        file = folder / rest.partition("/")[2]
        self.server.revisions += [rest.partition("/")[0]] if file.name == "config.json" else []
        if not folder.is_dir():
            return self._answer(401, {"X-Error-Code": "RepoNotFound"})
        if model in self.server.gates and given != f"Bearer {self.server.gates[model]}":
            return self._answer(403 if given else 401, {"X-Error-Code": "GatedRepo"})
        if not file.is_file():
            return self._answer(404, {"X-Error-Code": "EntryNotFound"})
        content = file.read_bytes()
        self._answer(200, {"ETag": hashlib.sha256(content).hexdigest(), "Content-Length": len(content)})
        return file

    def do_GET(self):
        if file := self.do_HEAD():
            self.server.downloads.append(file.name)
            self.wfile.write(file.read_bytes())

    def _answer(self, status, headers):
        self.send_response(status)
        for name, value in ({"X-Repo-Commit": COMMIT, "Content-Length": 0} | headers).items():
            self.send_header(name, str(value))
        self.end_headers()
