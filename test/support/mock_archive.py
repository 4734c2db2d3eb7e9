"""An archive of the platform on the loopback, as its client `gcapi` meets it.

It keeps the rules that the platform's source has: a title is unique, an item is made empty, each
socket's image is imported by itself some time after its upload, and uploads are refused while 16
TIFFs await their processing. gcapi takes https alone, so the mock has a certificate of its own.
"""

import contextlib
import json
import ssl
import threading
import uuid
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qsl, urlsplit

import trustme

from support.mock_platform import TOKEN

SLUG = "my-test-archive"
SOCKET = "stacked-barretts-esophagus-endoscopy-images"
FURTHER_SOCKET = "transverse-adc-prostate-mri"
MOST_PENDING = 16
REQUESTS_TO_IMPORT = 3
"""Time passes by requests, so that no test has to wait."""


class Handler(BaseHTTPRequestHandler):
    def respond(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        status, document = self.server.answer(self.command, self.path, self.headers, body)
        content = json.dumps(document).encode()
        with contextlib.suppress(OSError):  # the client may have been interrupted
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(content)))
            self.send_header("ETag", "part")
            self.end_headers()
            self.wfile.write(content)

    do_GET = do_POST = do_PATCH = do_PUT = respond

    def log_message(self, *_):
        pass


class Archive(HTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self.authority.issue_cert("127.0.0.1").configure_cert(context)
        self.socket = context.wrap_socket(self.socket, server_side=True)
        self.url = f"https://127.0.0.1:{self.server_port}"
        self.titles, self.images, self.uploads, self.imports = {}, {}, {}, []
        self.requests = self.pending_tiffs = self.refusals = 0
        self.further = {}
        """By an item's title, the bytes of its image for `FURTHER_SOCKET`."""
        self.failing = set()
        """The names of the files whose import fails."""
        self.processes_tiffs = True
        self.on_upload = lambda name: None

    def add_item(self, title, image=None):
        self.titles[pk := str(uuid.uuid4())] = title
        if image:
            self.images[pk] = image
        return pk

    def contents(self):
        """The name and bytes of each item's image, or `None` for an empty item."""
        return sorted((title, self.images.get(pk)) for pk, title in self.titles.items())

    def answer(self, method, address, headers, body):
        self._let_time_pass()
        url = urlsplit(address)
        query, route = dict(parse_qsl(url.query)), url.path.removeprefix("/api/v1").strip("/")
        match method, *route.split("/"):
            case "GET", "gcapi":
                return 200, {"latest_version": "0.16.0", "lowest_supported_version": "0.16.0"}
            case "PUT", "storage", pk:
                self.uploads[pk]["content"] += body
                self.on_upload(self.uploads[pk]["filename"])
                return 200, {}
        if headers.get("Authorization", "").casefold() != f"bearer {TOKEN}":
            return 401, {"detail": "No such token."}
        return self._answer_user(method, route, query, json.loads(body or "{}"))

    def _answer_user(self, method, route, query, given):
        match method, *route.split("/"):
            case "GET", "archives":
                archive = {"pk": "1", "title": "", "logo": "", "description": "", "url": ""}
                archive["api_url"] = f"{self.url}/api/v1/archives/1/"
                return _page([archive] * (query["slug"] == SLUG), query)
            case "GET", "archives", "items":
                return _page(
                    [self._item(pk) for pk in self.titles if query["archive"] == "1"], query
                )
            case "POST", "archives", "items":
                if given.get("values") or given["title"] in self.titles.values():
                    return 400, ["An item is made empty, under a new title."]
                return 201, self._item(self.add_item(given["title"]))
            case "PATCH", "archives", "items", pk:
                return self._fill(pk, given["values"])
            case "POST", "uploads":
                self.uploads[pk := str(uuid.uuid4())] = {**given, "content": b"", "complete": False}
                return 201, self._upload(pk)
            case "PATCH", "uploads", pk, _, "generate-presigned-urls":
                urls = dict.fromkeys(given["part_numbers"], f"{self.url}/storage/{pk}")
                return 200, self._upload(pk) | {"presigned_urls": urls}
            case "PATCH", "uploads", pk, _, "complete-multipart-upload":
                self.uploads[pk]["complete"] = True
                return 200, self._upload(pk)
        return 404, {"detail": "Not found."}

    def _fill(self, pk, values):
        uploads = {
            value["interface"]: self.uploads[url.split("/")[-2]]
            for value in values
            for url in value["user_uploads"]
        }
        if uploads.keys() - {SOCKET, FURTHER_SOCKET} or not all(
            upload["complete"] for upload in uploads.values()
        ):
            return 400, {"values": [{"interface": ["No such socket or upload."]}]}
        if self.pending_tiffs >= MOST_PENDING:
            refusal = f"There are {self.pending_tiffs} active image post processing tasks."
            self.refusals += 1
            self.pending_tiffs -= self.processes_tiffs and self.refusals % 2 == 0
            return 400, {"values": [{"non_field_errors": [refusal]}]}
        for slug, upload in uploads.items():
            if upload["filename"] not in self.failing:
                self.imports.append((self.requests + REQUESTS_TO_IMPORT, pk, slug, upload))
        return 200, self._item(pk) | {"values": []}

    def _let_time_pass(self):
        self.requests += 1
        while self.imports and self.imports[0][0] <= self.requests:
            _, pk, slug, upload = self.imports.pop(0)
            if slug == SOCKET:
                self.images[pk] = upload["filename"], upload["content"]
            else:
                self.further[self.titles[pk]] = upload["content"]
            self.pending_tiffs += upload["filename"].endswith(".tiff")

    def _value(self, slug):
        socket = dict.fromkeys(
            ["description", "default_value", "overlay_segments", "look_up_table"]
        )
        socket |= {"title": "", "slug": slug, "pk": 1, "relative_path": "images/stack"}
        socket |= {"kind": "Image", "super_kind": "Image"}
        value = {"socket": socket, "interface": socket, "pk": 1, "value": None, "file": None}
        return value | {"image": f"{self.url}/image/1/"}

    def _item(self, pk):
        filled = {SOCKET: pk in self.images, FURTHER_SOCKET: self.titles[pk] in self.further}
        return {
            "pk": pk,
            "title": self.titles[pk],
            "archive": f"{self.url}/api/v1/archives/1/",
            "values": [self._value(slug) for slug, is_filled in filled.items() if is_filled],
            "hanging_protocol": None,
            "optional_hanging_protocols": [],
            "view_content": {},
        }

    def _upload(self, pk):
        known = {"pk": pk, "api_url": f"{self.url}/api/v1/uploads/{pk}/", "s3_upload_id": "s3"}
        return known | dict.fromkeys(["created", "filename", "key", "status"], "")


def _page(results, query):
    first = int(query["offset"])
    return 200, {"count": len(results), "results": results[first : first + int(query["limit"])]}


@contextlib.contextmanager
def serving():
    with Archive() as archive:
        threading.Thread(target=archive.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield archive
        finally:
            archive.shutdown()
