"""The draft, the steps of sign-out and second opinions."""

from django.shortcuts import get_object_or_404
from django.template.loader import render_to_string
from drf_spectacular.utils import extend_schema
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from portal.accounts.models import user_of
from portal.accounts.roles import READERS
from portal.api.parsers import JSONParser
from portal.api.views import validated
from portal.audit.trail import record
from portal.cases.models import Case
from portal.reports import drafts, second_opinions
from portal.reports.api import serializers
from portal.reports.blinding import is_blind
from portal.reports.findings import Findings
from portal.reports.models import Opinion, SecondOpinion
from portal.reports.signout import take_step
from portal.reports.steps import open_steps


@extend_schema(tags=["sign-out"])
class CaseView(APIView):
    roles: tuple[str, ...] = READERS
    parser_classes = (JSONParser,)

    def case(self) -> Case:
        return get_object_or_404(Case.objects.visible_to(self.request.user), pk=self.kwargs["pk"])


class Signout(CaseView):
    @extend_schema(responses=serializers.SignoutSerializer)
    def get(self, request: Request, pk: int) -> Response:
        """Where the case stands, what its readers have said, and what you may do next."""
        user, case = user_of(request), self.case()
        record(user, "case.opinions_viewed", case)
        status = {
            "state": case.state,
            "revision": case.revision,
            "blind": is_blind(user, case),
            "steps": open_steps(user, case),
            "opinions": second_opinions.opinions_seen_by(user, case),
            "second_opinions": case.second_opinions.all(),
            "colleagues": second_opinions.colleagues(user, case)
            if second_opinions.may_ask(user, case)
            else [],
        }
        return Response(serializers.SignoutSerializer(status).data)


class Draft(CaseView):
    serializer_class = serializers.DraftSerializer

    def get(self, request: Request, pk: int) -> Response:
        """Your own draft, with its problems and concerns."""
        return Response(
            self.serializer_class(drafts.check(drafts.draft_of(user_of(request), self.case()))).data
        )

    def put(self, request: Request, pk: int) -> Response:
        """Keep a draft, however unfinished."""
        case, given = self.case(), validated(self.serializer_class, request.data)
        draft = drafts.save_draft(user_of(request), case, findings=Findings(**given.pop("findings")), **given)
        return Response(self.serializer_class(drafts.check(draft)).data)


class Preview(CaseView):
    @extend_schema(request=serializers.FormSerializer, responses=serializers.PreviewSerializer)
    def post(self, request: Request, pk: int) -> Response:
        """See what a form would say, with its problems and concerns. Nothing is kept."""
        case, given = self.case(), validated(serializers.FormSerializer, request.data)
        seen = drafts.preview(user_of(request), case, Findings(**given.pop("findings")), **given)
        shown = {"content": seen["content"], "key_cells": seen["content"]["key_cells"]}
        html = render_to_string("reports/words.html", shown)
        return Response(serializers.PreviewSerializer(seen | {"html": html}).data)


class TakeStep(CaseView):
    step = Opinion.Step.SIGN

    @extend_schema(request=serializers.StepSerializer, responses=serializers.OutcomeSerializer)
    def post(self, request: Request, pk: int) -> Response:
        """Take this step of sign-out.

        A 409 with the code `stale` means that the case has changed. One with `unacknowledged` lists the
        `concerns`: review them away, or send their tokens in `acknowledged`.
        """
        case, given = self.case(), validated(serializers.StepSerializer, request.data)
        findings = Findings(**given.pop("findings", {}))
        outcome = take_step(user_of(request), case, self.step, findings=findings, **given)
        return Response(serializers.OutcomeSerializer(outcome).data)


class AskSecondOpinion(CaseView):
    serializer_class = serializers.SecondOpinionSerializer

    @extend_schema(responses={201: serializer_class})
    def post(self, request: Request, pk: int) -> Response:
        """Ask a colleague, who then sees the case blind until they answer."""
        asked = second_opinions.ask(
            user_of(request), self.case(), **validated(self.serializer_class, request.data)
        )
        return Response(self.serializer_class(asked).data, status=201)


class WithdrawSecondOpinion(CaseView):
    @extend_schema(responses={204: None})
    def delete(self, request: Request, pk: int) -> Response:
        """Withdraw a request that has not been answered."""
        second_opinions.withdraw(user_of(request), get_object_or_404(SecondOpinion, pk=pk))
        return Response(status=204)
