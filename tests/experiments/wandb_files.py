"""Reading back what the real W&B client wrote, and a stand-in for its server on this machine."""

import gzip
import json
import struct
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from wandb.proto.wandb_internal_pb2 import Record

BLOCK, HEADER = 32768, 7
WHOLE, LAST = 1, 4


class Logged:
    """One offline folder. Its run file is a LevelDB log of protobuf records, for which wandb has no Python reader."""

    def __init__(self, folder):
        (path,) = folder.glob("*.wandb")
        self.files, records = folder / "files", list(_records(path.read_bytes()))
        self.run = next(record.run for record in records if record.HasField("run"))
        self.config = _values(self.run.config.update)
        self.history = [_values(record.history.item) for record in records if record.HasField("history")]
        self.summary = _values(item for record in records for item in record.summary.update)
        self.artifacts = [record.artifact for record in records if record.HasField("artifact")]

    def last(self, key):
        return next(row[key] for row in reversed(self.history) if key in row)

    def file(self, entry):
        return json.loads((self.files / entry["path"]).read_text(encoding="utf-8"))

    def table(self, key):
        table = self.file(self.last(key))
        return [dict(zip(table["columns"], row, strict=True)) for row in table["data"]]


def logged_in(run_folder):
    return [Logged(folder) for folder in sorted(run_folder.glob("wandb/offline-run-*"))]


def _records(content):
    place, pending = HEADER, b""
    while place + HEADER <= len(content):
        if BLOCK - place % BLOCK < HEADER:
            place += BLOCK - place % BLOCK
            continue
        _, length, kind = struct.unpack_from("<IHB", content, place)
        pending += content[place + HEADER : place + HEADER + length]
        place += HEADER + length
        if kind in (WHOLE, LAST):
            yield Record.FromString(pending)
            pending = b""


def _values(items):
    values = {}
    for item in items:
        *parents, key = item.nested_key or [item.key]
        level = values
        for parent in parents:
            level = level.setdefault(parent, {})
        level[key] = json.loads(item.value_json)
    return values


class Server(ThreadingHTTPServer):
    """Keeps one run's history and the saved views, as far as the client's requests show how W&B does."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url, self.status = f"http://127.0.0.1:{self.server_port}", 200
        self.paths, self.lines, self.views, self.run = [], [], [], None

    def answer(self, path, body):
        if path.endswith("file_stream"):
            if part := body.get("files", {}).get("wandb-history.jsonl"):
                self.lines[part["offset"] : part["offset"] + len(part["content"])] = part["content"]
            return {}
        query, given = body.get("query", ""), body.get("variables") or {}
        if "upsertBucket" in query:
            project = {"id": "p", "name": "birds", "entity": {"id": "e", "name": "lab"}}
            self.run = {"id": "r", "name": given.get("name") or self.run["name"], "project": project, "config": "{}"}
            return {"data": {"upsertBucket": {"bucket": self.run | {"historyLineCount": len(self.lines)}}}}
        if "historyTail" in query:
            counts = {"historyLineCount": len(self.lines), "logLineCount": 0, "eventsLineCount": 0}
            tails = {"historyTail": json.dumps(self.lines[-1:]), "eventsTail": "[]", "summaryMetrics": "{}"}
            known = self.run and self.run | counts | tails | {"wandbConfig": '{"t": 1}'}
            return {"data": {"model": {"id": "p", "name": "birds", "bucket": known}}}
        if "createRunFiles" in query:
            return {"data": {"createRunFiles": {"runID": "r", "uploadHeaders": [], "files": []}}}
        if "upsertView" in query:
            self.views.append(given)
            return {"data": {"upsertView": {"view": {"id": "v", "name": given["name"]}}}}
        if "viewer" not in query:
            return {"errors": [{"message": "The stand-in keeps no artifacts or files."}]}
        viewer = {"id": "u", "entity": "lab", "username": "lab", "name": "lab", "flags": "{}", "teams": {"edges": []}}
        return {"data": {"viewer": viewer | {"email": None, "admin": False, "deletedAt": None}}}


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        content = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        content = gzip.decompress(content) if self.headers.get("Content-Encoding") == "gzip" else content
        self.server.paths.append(self.path)
        good = self.server.status == 200 and content.startswith(b"{")
        answer = json.dumps(self.server.answer(self.path, json.loads(content)) if good else {}).encode()
        self.send_response(self.server.status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(answer)))
        self.end_headers()
        self.wfile.write(answer)

    def log_message(self, *_):
        pass
