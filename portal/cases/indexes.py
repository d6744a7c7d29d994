"""The indexes that let the worklist read only the cases that it shows. `benchmark pages` times them."""

from django.db.models import Index, Q

UNFINISHED = ~Q(state="signed")
BY_RANK = ["-rank", "received_at", "id"]
BY_AGE = ["received_at", "id"]

WORKLIST_INDEXES = [
    Index(fields=BY_RANK, name="all_by_rank"),
    Index(fields=BY_AGE, name="all_by_age"),
    Index(fields=BY_RANK, condition=UNFINISHED, name="unfinished_by_rank"),
    Index(fields=BY_AGE, condition=UNFINISHED, name="unfinished_by_age"),
    Index(fields=["state", *BY_RANK], name="state_by_rank"),
    Index(fields=["state", *BY_AGE], name="state_by_age"),
]
