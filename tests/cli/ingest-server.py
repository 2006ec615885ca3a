#!/usr/bin/env python3
"""Stands in for Pyroscope's /ingest on the loopback interface, with its default rules.

Usage: ingest-server.py FOLDER [ANSWER...]

It writes its port to FOLDER/port, each profile that it takes to FOLDER/N.pb.gz, and a line of JSON
for each request to FOLDER/requests. The first requests get the ANSWERs: a status, "reset" for a
closed connection, or "hang". While FOLDER/down exists, all get 503.
"""

import gzip
import http.server
import json
import re
import sys
import time
import urllib.parse
from pathlib import Path

folder = Path(sys.argv[1])
answers = sys.argv[2:]
NAME = re.compile(r"[\w./-]+\{(\w+=[^,{}]*,?)*\}", re.ASCII)


def read_varint(data, at):
    value = shift = 0
    while True:
        value |= (data[at] & 0x7F) << shift
        at, shift = at + 1, shift + 7
        if data[at - 1] < 0x80:
            return value, at


def read_fields(data):
    fields, at = {}, 0
    while at < len(data):
        tag, at = read_varint(data, at)
        value, at = read_varint(data, at)
        if tag & 7 == 2:
            value, at = data[at : at + value], at + value
        fields.setdefault(tag >> 3, []).append(value)
    return fields


def check(query, body):
    """Returns what is to be logged of a profile, or raises ValueError."""
    plain = gzip.decompress(body)
    profile = read_fields(plain)
    strings = [text.decode() for text in profile[6]]
    types = [strings[read_fields(entry)[1][0]] for entry in profile[1]]
    labels = {
        strings[read_fields(label)[1][0]]
        for sample in profile[2]
        for label in read_fields(sample).get(3, [])
    }
    rules = {
        "format": query["format"] == "pprof",
        "name": NAME.fullmatch(query["name"]),
        "times": time.time() - 3600 < int(query["from"]) < int(query["until"]) < time.time() + 600,
        "profile's time": profile[9][0] // 10**9 == int(query["from"]),
        "size": len(plain) <= 2 << 20,
        "samples": len(profile[2]) <= 16000,
        "sample type": not any("-" in name for name in types),
    }
    for rule, holds in rules.items():
        if not holds:
            raise ValueError(rule)
    return {
        "types": types,
        "labels": sorted(labels),
        "samples": len(profile[2]),
        "size": len(body),
        "plain_size": len(plain),
    }


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    n_taken = 0

    def do_POST(self):
        url = urllib.parse.urlsplit(self.path)
        query = dict(urllib.parse.parse_qsl(url.query))
        body = self.rfile.read(int(self.headers["Content-Length"]))
        entry = {"path": url.path, "query": query, "headers": dict(self.headers)}
        answer = answers.pop(0) if answers else "503" if (folder / "down").exists() else "200"
        text = b"" if answer == "200" else b"not \x1b[31mnow\n"

        if answer == "200":
            try:
                entry |= check(query, body)
                Handler.n_taken += 1
                entry["file"] = str(folder / f"{Handler.n_taken}.pb.gz")
                Path(entry["file"]).write_bytes(body)
            except (KeyError, ValueError) as error:
                answer, text = "400", f"invalid {error}".encode()
        with (folder / "requests").open("a") as log:
            print(json.dumps(entry | {"answer": answer}), file=log)

        if answer == "hang":
            time.sleep(60)
        self.close_connection = not answer.isdigit()
        if answer.isdigit():
            self.send_response(int(answer))
            self.send_header("Content-Length", str(len(text)))
            self.send_header("Location", "/elsewhere")
            self.end_headers()
            self.wfile.write(text)

    def log_message(self, *arguments):
        pass


server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler)
(folder / "port.new").write_text(str(server.server_port))
(folder / "port.new").rename(folder / "port")
server.serve_forever()
