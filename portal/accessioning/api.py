"""/api/v1/patients/ and /api/v1/cases/"""

from collections.abc import Callable
from functools import cache
from typing import Any

from drf_spectacular.utils import extend_schema
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from portal.accessioning import orders
from portal.accessioning import serializers as shapes
from portal.accessioning.cancelling import cancel_case, reinstate_case
from portal.accessioning.case_list.columns import MAX_BYTES
from portal.accessioning.case_list.importing import import_case_list
from portal.accessioning.filters import CaseFilter, PatientFilter
from portal.accessioning.moving import move_case
from portal.accessioning.patients import REGISTRARS, save_patient
from portal.accounts.models import Device, actor_of
from portal.accounts.roles import STAFF, Role, has_role
from portal.api.paging import LongPages
from portal.api.views import Records, routes, validated
from portal.audit.trail import record
from portal.cases.models import Case
from portal.cases.patients import Patient
from portal.refusals import Refused
from portal.reports.blinding import blind_case_ids


class Identifying(Records):
    """Looking at these is audited."""

    roles = (*STAFF, Role.LIS)
    write_roles: tuple[Role, ...] = REGISTRARS
    pagination_class = LongPages
    subject: str

    def list(self, request: Request, *args: Any, **kwargs: Any) -> Response:
        response = super().list(request, *args, **kwargs)
        record(request.user, f"{self.subject}s.listed", ids=[row["id"] for row in response.data["results"]])
        return response

    def retrieve(self, request: Request, *args: Any, **kwargs: Any) -> Response:
        found = self.get_object()
        record(request.user, f"{self.subject}.viewed", found)
        return Response(self.get_serializer(found).data)

    def with_issuer(self, values: dict[str, Any]) -> dict[str, Any]:
        actor = actor_of(self.request)
        return values | {
            "issuer": values.get("issuer") or (actor.issuer if isinstance(actor, Device) else "")
        }


class Patients(Identifying):
    """A patient is known by an issuer and an ID."""

    subject = "patient"
    queryset = Patient.objects.all()
    serializer_class = shapes.PatientSerializer
    filterset_class = PatientFilter

    def save(self, pk: int | None, values: dict[str, Any]) -> Patient:
        return save_patient(actor_of(self.request), pk, **(values if pk else self.with_issuer(values)))


class Cases(Identifying):
    """One specimen, from its order to its report."""

    subject = "case"
    queryset = Case.objects.select_related("patient")
    serializer_class = shapes.CaseSerializer
    filterset_class = CaseFilter

    def get_serializer_context(self) -> dict[str, Any]:
        return {**super().get_serializer_context(), "may_see_findings": self.may_see_findings()}

    def may_see_findings(self) -> Callable[[Case], bool]:
        @cache
        def blind() -> set[int]:
            return set(blind_case_ids(self.request.user))

        return lambda case: has_role(self.request.user, *STAFF) and case.pk not in blind()

    def save(self, pk: int | None, values: dict[str, Any]) -> Case:
        return orders.change_case(actor_of(self.request), self.get_object(), **values)

    @extend_schema(request=shapes.OrderSerializer, responses={200: serializer_class, 201: serializer_class})
    def create(self, request: Request, *args: Any, **kwargs: Any) -> Response:
        """Order a case: 201 if it is new, 200 if it was there, 409 if it is another patient's."""
        order = self.with_issuer(validated(shapes.OrderSerializer, request.data))
        case, created = orders.place_order(actor_of(request), **order)
        return Response(self.get_serializer(case).data, status=201 if created else 200)

    @extend_schema(request=None)
    @action(detail=True, methods=["post"], url_path="confirm-patient", write_roles=STAFF)
    def confirm_patient(self, request: Request, pk: int) -> Response:
        """Say that you have checked whose case this is."""
        return Response(
            self.get_serializer(orders.confirm_patient(actor_of(request), self.get_object())).data
        )

    @extend_schema(request=shapes.CancelSerializer)
    @action(detail=True, methods=["post"])
    def cancel(self, request: Request, pk: int) -> Response:
        """Cancel the order: 409 if it has a signed report. Nothing is deleted."""
        reason = validated(shapes.CancelSerializer, request.data)["reason"]
        return Response(
            self.get_serializer(cancel_case(actor_of(request), self.get_object(), reason=reason)).data
        )

    @extend_schema(request=None)
    @action(detail=True, methods=["post"])
    def reinstate(self, request: Request, pk: int) -> Response:
        """Put a cancelled case back on the worklist."""
        return Response(self.get_serializer(reinstate_case(actor_of(request), self.get_object())).data)

    @extend_schema(request=shapes.MoveCaseSerializer)
    @action(detail=True, methods=["post"], write_roles=(Role.ADMIN,))
    def move(self, request: Request, pk: int) -> Response:
        """File the case under another patient."""
        case = move_case(
            actor_of(request), self.get_object(), **validated(shapes.MoveCaseSerializer, request.data)
        )
        return Response(self.get_serializer(case).data)

    @extend_schema(
        request={"multipart/form-data": shapes.CaseListSerializer}, responses=shapes.CaseListResultSerializer
    )
    @action(detail=False, methods=["post"], url_path="import", url_name="import")
    def import_list(self, request: Request) -> Response:
        """Import a case list, all or nothing."""
        options = validated(shapes.CaseListSerializer, request.data)
        result = import_case_list(actor_of(request), options.pop("file").read(MAX_BYTES + 1), **options)
        answer = shapes.CaseListResultSerializer(result).data
        if not (result.imported or options["preview"]):
            raise Refused("Nothing was imported, because some rows have problems.", code="bad_rows", **answer)
        return Response(answer)


urlpatterns = routes(patients=Patients, cases=Cases)
