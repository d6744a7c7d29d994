"""Sends a camera's new pictures to the case that is open at its bench in Cytodesk.

This file needs only Python, so it can be copied to the camera's computer.
"""

import argparse
import hashlib
import json
import os
import socket
import sys
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import asdict, dataclass
from http.client import HTTPException
from pathlib import Path
from typing import Any
from urllib.error import HTTPError
from urllib.request import HTTPRedirectHandler, Request, build_opener

SUFFIXES = {".jpg", ".jpeg", ".png", ".tif", ".tiff", ".bmp", ".webp", ".heic", ".heif", ".jp2"}
LARGEST_FILE = 100_000_000
LOOK_SECONDS, RETRY_SECONDS, PULSE_SECONDS, NOTE_SECONDS = 0.25, 2, 3, 10
GONE_SECONDS = 5  # After this long, a new file may take the name of a deleted one.
STILL_SECONDS = 1  # A file that has not changed for this long is tried.
FINAL_SECONDS = 30  # If it cannot be read even then, it is damaged and not just unfinished.
OUTCOMES = {
    "filed": "filed",
    "known": "in Cytodesk already",
    "unfiled": "NOT FILED, since it is not clear whose it is. File it on the Bench page.",
}


class Refusal(Exception):
    def __init__(self, status: int, code: str, detail: str) -> None:
        super().__init__(detail)
        self.status, self.code = status, code


@dataclass
class Entry:
    """A file appeared at some moment from `saved_from` to `saved_until`."""

    stamp: list[int]
    saved_from: float
    saved_until: float
    dated: float  # The file's own date, when it was first seen.
    seen_at: float
    done: bool = False
    unreadable: bool = False
    tried: float = 0  # When it last failed to get through.


class NoRedirects(HTTPRedirectHandler):
    def redirect_request(self, *args: Any) -> None:
        """The token is for the given server alone."""


class Server:
    def __init__(self, url: str, token: str, bench: str, folder: Path) -> None:
        self.url, self.token = f"{url.rstrip('/')}/api/v1/benches/folder/", token
        self.names = {"bench": bench, "folder": f"{socket.gethostname()}: {folder}"[-300:]}

    def post(self, path: str = "", file: bytes | None = None, **fields: object) -> dict[str, Any]:
        boundary = uuid.uuid4().hex
        parts = [
            (f'"{key}"', str(value).encode(errors="replace")) for key, value in (self.names | fields).items()
        ]
        parts += [] if file is None else [('"file"; filename="picture"', file)]
        body = b"".join(
            f"--{boundary}\r\nContent-Disposition: form-data; name={name}\r\n\r\n".encode() + value + b"\r\n"
            for name, value in parts
        )
        headers = {
            "Authorization": f"Bearer {self.token}",
            "Content-Type": f"multipart/form-data; boundary={boundary}",
        }
        request = Request(self.url + path, body + f"--{boundary}--\r\n".encode(), headers)
        try:
            with build_opener(NoRedirects).open(request, timeout=120) as response:
                return json.load(response)
        except HTTPError as error:
            if error.code >= 500 or error.code in (408, 429):
                raise
            said = json.load(error) if error.headers.get_content_subtype() == "json" else {}
            raise Refusal(error.code, said.get("code", ""), said.get("detail", str(error))) from error


class Watcher:
    """Its ledger outlives it, so that a file that is saved while it is stopped is not passed over."""

    def __init__(self, folder: Path, ledger: Path, server: Server, say: Callable[[str], None]) -> None:
        self.folder, self.ledger, self.server, self.say = folder, ledger, server, say
        self.noted_at = self.pulse_at = 0.0
        self.reported = 0
        if ledger.exists():
            kept = json.loads(ledger.read_text())
            self.looked_at = kept["looked_at"]
            self.entries = {name: Entry(**entry) for name, entry in kept["files"].items()}
        else:  # What is there already is from earlier patients.
            self.looked_at = time.time()
            self.entries = {
                name: Entry(stamp, 0, 0, 0, time.time(), done=True) for name, stamp in self._files()
            }
            self._note()

    def look(self) -> None:
        started, changed = time.time(), False
        for name, stamp in self._files():
            known, now = self.entries.get(name), time.time()
            if known and known.stamp == stamp:
                known.seen_at = now
                continue
            # A file that is moved here, or edited later, is as old as it was before.
            since = [known.saved_from] if known and self.looked_at - known.seen_at < GONE_SECONDS else []
            dated = known.dated if known and not known.done else stamp[1] / 1e9
            self.entries[name] = Entry(stamp, min(self.looked_at, dated, *since), now, dated, now)
            changed = True
        self.looked_at = started
        if changed or started - self.noted_at > NOTE_SECONDS:
            self._note()

    @property
    def holds(self) -> int:
        return sum(not entry.done for entry in self.entries.values())

    def pulse(self) -> dict[str, Any]:
        """The Bench page warns before a signature if the watcher is silent, or still holds a file."""
        clock = self.server.post(holds=self.holds)
        self.pulse_at, self.reported = time.time(), self.holds
        return clock

    def send(self) -> None:
        for name, entry in sorted(self.entries.items(), key=lambda item: item[1].saved_until):
            still = time.time() - entry.saved_until
            waiting = not entry.done and time.time() - entry.tried > RETRY_SECONDS
            if waiting and still >= (FINAL_SECONDS if entry.unreadable else STILL_SECONDS):
                self._send(name, entry, final=still >= FINAL_SECONDS)
        if self.holds != self.reported or time.time() - self.pulse_at > PULSE_SECONDS:
            self.pulse()

    def _send(self, name: str, entry: Entry, final: bool) -> None:
        asked, clock, answered = time.time(), self.pulse(), time.time()
        # Neither computer's clock need be right, and a slow answer only widens the span.
        saved_from = max(entry.saved_from + clock["now"] - answered, 0)
        saved_until = entry.saved_until + clock["now"] - asked
        if saved_until > clock["known_until"]:
            return
        path = self.folder / name
        try:
            with path.open("rb") as file:
                data = file.read(LARGEST_FILE + 1)
            if _stamp(path) != entry.stamp:
                return
        except PermissionError:  # The camera's software still holds it.
            return
        except FileNotFoundError:
            del self.entries[name]
            return
        saved_at = min(max(entry.dated + clock["now"] - asked, saved_from), saved_until)
        details = {"saved_from": saved_from, "saved_at": saved_at, "saved_until": saved_until, "final": final}
        try:
            outcome = OUTCOMES[self.server.post("pictures/", data, name=path.name, **details)["outcome"]]
        except Refusal as refusal:
            if refusal.status in (401, 403) or refusal.code in ("unknown_bench", "other_folder"):
                raise
            if refusal.code == "unreadable_image" and not final:
                entry.unreadable = True
                return
            outcome = f"REFUSED. {refusal}"
        except (
            OSError,
            HTTPException,
        ) as error:  # One file that never gets through must not hold up the rest.
            if not entry.tried:
                self.say(f"{name!r}: not sent yet, and it will be tried again. {error}")
            entry.tried = time.time()
            return
        entry.done = True
        self._note()
        self.say(f"{name!r}: {outcome}")

    def _files(self) -> Iterator[tuple[str, list[int]]]:
        self.folder.stat()  # A share that is away must not pass for an empty folder.
        for path in self.folder.rglob("*"):
            name = path.relative_to(self.folder)
            if path.suffix.lower() in SUFFIXES and not any(part[0] in ".~" for part in name.parts):
                with suppress(FileNotFoundError):
                    if path.is_file():
                        yield name.as_posix(), _stamp(path)

    def _note(self) -> None:
        kept = {"looked_at": self.looked_at, "files": {k: asdict(v) for k, v in self.entries.items()}}
        self.ledger.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        draft = self.ledger.with_suffix(".draft")
        draft.write_text(json.dumps(kept))
        draft.replace(self.ledger)
        self.noted_at = time.time()


def _stamp(path: Path) -> list[int]:
    found = path.stat()
    return [found.st_size, found.st_mtime_ns]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, help="where the camera's software saves its pictures")
    parser.add_argument("--bench", required=True, help="its name on the Bench page")
    parser.add_argument("--url", default="http://127.0.0.1:8000", help="Cytodesk's address")
    parser.epilog = "It reads a camera's token from the variable CYTODESK_TOKEN."


def watch(folder: Path, bench: str, url: str) -> None:
    def say(text: str) -> None:
        print(f"{time.strftime('%H:%M:%S')} {text}", flush=True)

    if not folder.is_dir():
        sys.exit(f"{folder} is not a folder.")
    if not url.startswith(("http://", "https://")):
        sys.exit("The address must start with https:// or http://.")
    if not (token := os.environ.get("CYTODESK_TOKEN", "").strip()):
        sys.exit("Set CYTODESK_TOKEN to a camera's token. A lab admin issues one on the Devices page.")
    folder = folder.resolve()
    ledger = Path.home() / ".cytodesk-watch" / f"{hashlib.sha256(bytes(folder)).hexdigest()[:16]}.json"
    watcher = Watcher(folder, ledger, Server(url, token, bench, folder), say)
    connected, retry_at = None, 0.0
    with suppress(KeyboardInterrupt):
        while True:
            busy = time.process_time()
            try:
                watcher.look()
                if time.time() >= retry_at:
                    if not connected:
                        watcher.pulse()
                        say(f"Watching {folder} for {bench}.")
                    connected = True
                    watcher.send()
            except Refusal as refusal:
                sys.exit(f"{refusal} The pictures stay in the folder.")
            except (OSError, HTTPException, json.JSONDecodeError) as error:
                if connected is not False:
                    say(f"Waiting, and nothing is lost: {error}")
                connected, retry_at = False, time.time() + RETRY_SECONDS
            time.sleep(LOOK_SECONDS + time.process_time() - busy)  # A full folder must not hog the computer.


if __name__ == "__main__":
    add_arguments(parser := argparse.ArgumentParser(description=__doc__))
    watch(**vars(parser.parse_args()))
