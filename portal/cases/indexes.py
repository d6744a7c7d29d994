"""The indexes that let the worklist read only the cases that it shows. `benchmark pages` times them.

None is in order across signed and unfinished cases together. A planner would walk it through the whole
archive to reach the newest cases, so each kind is read apart.
"""

from django.db.models import Index, Q

SIGNED = Q(state="signed")
UNFINISHED = ~SIGNED
URGENT = Q(priority="urgent")
BY_RANK = ["-rank", "received_at", "id"]
BY_AGE = ["received_at", "id"]

WORKLIST_INDEXES = [
    Index(fields=BY_RANK, condition=UNFINISHED, name="unfinished_by_rank"),
    Index(fields=BY_AGE, condition=UNFINISHED, name="unfinished_by_age"),
    Index(fields=["state", *BY_RANK], name="state_by_rank"),
    Index(fields=["state", *BY_AGE], name="state_by_age"),
    Index(fields=BY_RANK, condition=UNFINISHED & URGENT, name="urgent_by_rank"),
    Index(fields=["assignee", *BY_RANK], condition=UNFINISHED, name="assigned_by_rank"),
    Index(fields=["suggestion", *BY_RANK], name="suggestion_by_rank"),
    Index(fields=["hpv", "state"], name="cases_by_hpv"),
    Index(fields=["state", *BY_RANK], condition=Q(unassessed_count__gt=0), name="unassessed_by_rank"),
]
