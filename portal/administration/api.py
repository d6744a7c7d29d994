from typing import Any

from django.db.models import QuerySet
from django.urls import path
from drf_spectacular.utils import extend_schema, inline_serializer
from rest_framework import generics, mixins, serializers, viewsets
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from portal.accounts.links import issue_password_link
from portal.accounts.models import Device, Lab, LoginRules, Token, User, actor_of
from portal.accounts.roles import STAFF, Role
from portal.accounts.second_factor import reset_factor
from portal.accounts.tokens import issue_token, revoke_token
from portal.administration.managing import save_device, save_lab, save_login_rules, save_user
from portal.api.views import Records, routes


class UserSerializer(serializers.ModelSerializer):
    class Meta:
        model = User
        fields = [
            *("id", "username", "name", "is_active"),
            *("is_admin", "is_cytotechnologist", "can_rescreen", "is_pathologist"),
        ]


class DeviceSerializer(serializers.ModelSerializer):
    class Meta:
        model = Device
        fields = ["id", "name", "scope", "issuer", "microns_per_pixel", "is_active"]


class TokenSerializer(serializers.ModelSerializer):
    class Meta:
        model = Token
        fields = ["id", "prefix", "device", "user", "issued_by", "created_at", "last_used_at", "revoked_at"]


class LabSerializer(serializers.ModelSerializer):
    class Meta:
        model = Lab
        fields = ["name", "address", "phone", "time_zone", "model_draw_percent", "hold_for_hpv"]


class LoginRulesSerializer(serializers.ModelSerializer):
    class Meta:
        model = LoginRules
        exclude = ["id"]


class Users(Records):
    """The lab's people. A new user sets a password through a reset link."""

    roles = (Role.ADMIN,)
    queryset = User.objects.all()
    serializer_class = UserSerializer
    filterset_fields = ["username", "is_active", "is_admin", "is_cytotechnologist", "is_pathologist"]

    def save(self, pk: int | None, values: dict[str, Any]) -> User:
        return save_user(actor_of(self.request), pk, **values)

    @extend_schema(request=None, responses=inline_serializer("ResetLink", {"url": serializers.CharField()}))
    @action(detail=True, methods=["post"], url_path="reset-link")
    def reset_link(self, request: Request, pk: int) -> Response:
        """A link that sets the user's password. It works once, for a day."""
        return Response(
            {"url": request.build_absolute_uri(issue_password_link(actor_of(request), self.get_object()))}
        )

    @extend_schema(request=None, responses={204: None})
    @action(detail=True, methods=["post"], url_path="reset-second-factor")
    def reset_second_factor(self, request: Request, pk: int) -> Response:
        """For a lost phone. It also ends the user's logins."""
        reset_factor(actor_of(request), self.get_object())
        return Response(status=204)


class Devices(Records):
    """Cameras and laboratory information systems."""

    roles = (Role.ADMIN,)
    queryset = Device.objects.all()
    serializer_class = DeviceSerializer
    filterset_fields = ["name", "scope", "is_active"]

    def save(self, pk: int | None, values: dict[str, Any]) -> Device:
        return save_device(actor_of(self.request), pk, **values)

    @extend_schema(
        request=None, responses={201: inline_serializer("NewToken", {"token": serializers.CharField()})}
    )
    @action(detail=True, methods=["post"])
    def tokens(self, request: Request, pk: int) -> Response:
        """Issue a token, which is shown only in this answer. It is blind to the cases that you read blind."""
        return Response({"token": issue_token(actor_of(request), self.get_object())}, status=201)


class Tokens(mixins.ListModelMixin, mixins.DestroyModelMixin, viewsets.GenericViewSet):
    """Your own tokens, and for an admin everyone's. Deleting one revokes it."""

    roles = STAFF
    queryset = Token.objects.none()
    serializer_class = TokenSerializer
    filterset_fields = ["device"]
    lookup_value_converter = "int"

    def get_queryset(self) -> QuerySet[Token]:
        return Token.objects.visible_to(self.request.user)

    def perform_destroy(self, instance: Token) -> None:
        revoke_token(actor_of(self.request), instance)


class LabDetails(generics.RetrieveUpdateAPIView):
    """The name and address that head a report."""

    roles = (*STAFF, Role.LIS)
    write_roles = (Role.ADMIN,)
    http_method_names = ["get", "head", "patch"]
    serializer_class = LabSerializer

    def get_object(self) -> Lab:
        return Lab.current()

    def perform_update(self, serializer: serializers.BaseSerializer) -> None:
        serializer.instance = save_lab(actor_of(self.request), **serializer.validated_data)


class LoginRulesDetails(generics.RetrieveUpdateAPIView):
    """Who needs a second factor, and the hospital's groups for each role, one a line."""

    roles = (Role.ADMIN,)
    http_method_names = ["get", "head", "patch"]
    serializer_class = LoginRulesSerializer

    def get_object(self) -> LoginRules:
        return LoginRules.current()

    def perform_update(self, serializer: serializers.BaseSerializer) -> None:
        serializer.instance = save_login_rules(actor_of(self.request), **serializer.validated_data)


urlpatterns = [
    path("login-rules/", LoginRulesDetails.as_view(), name="api-login-rules"),
    *routes(users=Users, devices=Devices, tokens=Tokens),
    path("lab/", LabDetails.as_view(), name="api-lab"),
]
