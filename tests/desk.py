"""Cases to review, and the calls that the review screen makes."""

import uuid

from portal.accessioning.ranking import refresh_rank
from portal.cases.models import CaseSlide
from portal.reports.models import SecondOpinion
from tests.factories import make_image, make_slide


def file_image(case, cells=(), status="assessed", **fields):
    link = case.slide_links.first() or CaseSlide.objects.create(
        case=case, slide=make_slide(case.patient.subject_key), name="1"
    )
    image = make_image(link.slide, cells, status, **fields)
    refresh_rank(case)
    return image


def blindfold(reader, case, asked_by):
    SecondOpinion.objects.create(case=case, reader=reader, asked_by=asked_by)


def post(client, path, **body):
    return client.post(f"/api/v1/{path}/", {"action": str(uuid.uuid4()), **body}, format="json")


def label(client, cells, name, **body):
    seen = [{"id": cell.pk, "revision": cell.revision} for cell in cells]
    return post(client, "reviews", cells=seen, label=name, **body)


def gallery_of(client, case):
    return client.get(f"/api/v1/cases/{case.pk}/gallery/").json()


def news_of(client, case, after=0):
    return client.post(f"/api/v1/cases/{case.pk}/presence/", {"after": after}, format="json").json()
