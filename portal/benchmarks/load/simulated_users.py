"""Readers and cameras at work on one site. Each keeps a ledger of the writes that were acknowledged."""

import hashlib
import io
import random
import time
import uuid
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import Any

import requests
from PIL import Image as Pillow

from portal.benchmarks.visitors import Visitor
from portal.benchmarks.visits import open_case

NEWEST_CASES = 8  # so few that readers often meet in one
CELLS_A_VISIT = 6
FIELDS_A_CASE = 3
SECONDS_A_CELL = (0.2, 1.0)
SECONDS_BETWEEN_FIELDS = (1.0, 3.0)
# When two people change one thing, one of them must be told. These answers are not errors.
TOLD = ("stale", "not_now", "must_refer", "workload_limit")
SCREENED = {"specimen": "conventional", "adequacy": "satisfactory", "glass_screened": True}


@dataclass
class Ledger:
    writes: dict[str, list[Any]] = field(default_factory=lambda: defaultdict(list))
    told: Counter[str] = field(default_factory=Counter)
    errors: list[str] = field(default_factory=list)


class Worker:
    def __init__(self, visitor: Visitor, number: int) -> None:
        self.visitor, self.number, self.ledger = visitor, number, Ledger()
        self.random = random.Random(number)

    def work(self, until: float) -> None:
        self.until = until
        while True:
            try:
                self.turn()
            except requests.RequestException as error:
                if (code := _code(error)) in TOLD:
                    self.ledger.told[code] += 1
                else:
                    self.ledger.errors.append(str(error))
                self.pause(SECONDS_A_CELL)
            if time.monotonic() > until:
                return

    def turn(self) -> None:
        raise NotImplementedError

    def pause(self, seconds: tuple[float, float]) -> None:
        time.sleep(max(min(self.random.uniform(*seconds), self.until - time.monotonic()), 0))


class Camera(Worker):
    def __init__(self, visitor: Visitor, number: int, picture: Pillow.Image) -> None:
        super().__init__(visitor, number)
        self.picture = picture.copy()

    def turn(self) -> None:
        self.submit()
        self.pause(SECONDS_BETWEEN_FIELDS)

    def submit(self) -> None:
        sent, file = self.ledger.writes["images"], io.BytesIO()
        self.picture.save(file, "JPEG", quality=90, comment=uuid.uuid4().hex)
        accession = f"LOAD-{self.number}-{len(sent) // FIELDS_A_CASE}"
        case = {"accession": accession, "patient_id": accession, "microns_per_pixel": 0.25}
        files = {"file": ("field.jpg", file.getvalue())}
        image = self.visitor.ask("POST", "/api/v1/images/?wait=120", data=case, files=files).json()
        sent.append([image["id"], accession, hashlib.sha256(file.getvalue()).hexdigest()])


class Reader(Worker):
    """`number` is the user's id."""

    def turn(self) -> None:
        self.visitor.ask("GET", "/")
        newest = self.visitor.api("GET", f"worklist/all/?q=load-&order=newest&page_size={NEWEST_CASES}")
        case = self.random.choice(newest["results"])["id"]
        cells = [cell for row in open_case(self.visitor, case)["rows"] for cell in row["cells"]]
        for cell in self.random.sample(cells, min(len(cells), CELLS_A_VISIT)):
            self.visitor.ask("GET", cell["tile"])
            self.pause(SECONDS_A_CELL)
            self.decide(cell)
            if time.monotonic() > self.until:
                break
        self.report(case)

    def decide(self, cell: dict[str, Any]) -> None:
        chance, label = self.random.random(), self.random.choices(["NILM", "LSIL"], [30, 1])[0]
        seen = [{"id": cell["id"], "revision": cell["revision"]}]
        try:
            action = self.review("reviews/", label=label, cells=seen)
        except requests.HTTPError as error:
            if _code(error) != "stale":
                raise
            self.ledger.told["stale"] += 1
            action = self.review("reviews/", label=label, cells=[{"id": cell["id"]}])  # "Save as well"
        if chance < 0.1:
            self.review("reviews/undo/", undone=action)
        elif chance < 0.15:
            self.review(f"images/{cell['image']}/cells/", label=label, x=cell["x"], y=cell["y"] // 2)
        elif chance < 0.4:
            self.visitor.api("GET", f"cells/{cell['id']}/similar/")

    def review(self, path: str, **body: Any) -> str:
        action = str(uuid.uuid4())
        for cell in self.visitor.api("POST", path, action=action, **body)["cells"]:
            self.ledger.writes["reviews"].append([action, cell["id"], self.number, body.get("label", "")])
        return action

    def report(self, case: int) -> None:
        api, path = self.visitor.api, f"cases/{case}"
        api("POST", f"{path}/confirm-patient/")
        status = api("GET", f"{path}/sign-out/")
        step = next(iter(status["steps"]), None)
        result = {"negative": True} if step in ("release", "rescreen") else {"squamous": "LSIL"}
        findings = SCREENED | result | {"comment": uuid.uuid4().hex}
        version = api("GET", f"{path}/draft/")["version"]
        draft = api("PUT", f"{path}/draft/", version=version, findings=findings)
        self.ledger.writes["drafts"].append([case, self.number, findings["comment"]])
        if step:
            ticked = [concern["token"] for concern in draft["concerns"]]
            form = {"findings": findings, "reason": "Seen again.", "revision": status["revision"]}
            try:
                outcome = api("POST", f"{path}/{step}/", acknowledged=ticked, **form)
            except requests.HTTPError as error:
                if _code(error) != "unacknowledged":  # a colleague labelled a cell meanwhile
                    raise
                self.ledger.told["unacknowledged"] += 1
                return
            self.ledger.writes["opinions"].append([case, self.number, findings["comment"]])
            if outcome["report"]:
                self.ledger.writes["reports"].append([outcome["report"], case, self.number])


def _code(error: requests.RequestException) -> str:
    answer = error.response
    is_json = answer is not None and answer.headers.get("Content-Type") == "application/json"
    return answer.json().get("code", "") if answer is not None and is_json else ""
