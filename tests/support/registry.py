"""A schema registry on loopback, with the read routes of Confluent's API."""

import base64
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, unquote, urlsplit


class Registry(ThreadingHTTPServer):
    """`schemas` holds the replies, by path. While `status` is set, it answers only that."""

    def __init__(self, schemas, login=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.schemas, self.login, self.status, self.asked = schemas, login, None, []
        self.url = f"http://127.0.0.1:{self.server_port}"

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,)).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def answer(self, path, query, authorization):
        self.asked.append(path)
        if self.status:
            return self.status, {"error_code": self.status}
        if self.login and authorization != f"Basic {base64.b64encode(self.login).decode()}":
            return 401, {"error_code": 401}
        if not (found := self.schemas.get(path)):
            return 404, {"error_code": 40403 if path.startswith("/schemas/") else 404}
        if found.get("schemaType") == "PROTOBUF" and query.get("format") != ["serialized"]:
            return 200, found | {"schema": 'syntax = "proto3";'}
        return 200, found


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        url = urlsplit(self.path)
        status, reply = self.server.answer(
            unquote(url.path), parse_qs(url.query), self.headers["Authorization"]
        )
        self.send_response(status)
        self.send_header("Content-Type", "application/vnd.schemaregistry.v1+json")
        self.end_headers()
        self.wfile.write(json.dumps(reply).encode())

    def log_message(self, *_):
        pass
