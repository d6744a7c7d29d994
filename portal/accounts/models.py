from typing import ClassVar, cast

from django.contrib.auth.base_user import AbstractBaseUser, BaseUserManager
from django.contrib.auth.hashers import make_password
from django.contrib.auth.validators import UnicodeUsernameValidator
from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models
from django.db.models import Exists, OuterRef, Q
from django.db.models.functions import Lower
from django.http import HttpRequest
from django.utils.crypto import salted_hmac

from diagnosis.results import MAX_MICRONS_PER_PIXEL, MIN_MICRONS_PER_PIXEL
from portal.accounts.roles import Role, has_role
from portal.server.zones import validate_zone


class Users(BaseUserManager["User"]):
    def get_by_natural_key(self, username: str | None) -> "User":
        return self.get(username__iexact=username)

    def create_superuser(self, username: str, password: str | None = None) -> "User":
        """Django's `createsuperuser` gives the same roles as the first-account link."""
        return self.create(
            username=username,
            name=username,
            password=make_password(password),
            is_admin=True,
            is_pathologist=True,
        )

    def for_lists(self) -> models.QuerySet["User"]:
        """Of two with the same name, each is shown with her username."""
        namesakes = self.filter(name__iexact=OuterRef("name")).exclude(pk=OuterRef("pk"))
        return self.annotate(has_namesake=Exists(namesakes))

    def readers(self) -> models.QuerySet["User"]:
        return self.for_lists().filter(Q(is_cytotechnologist=True) | Q(is_pathologist=True), is_active=True)


class User(AbstractBaseUser):
    """A person. One who leaves is deactivated, never deleted, since reviews and reports name them."""

    username = models.CharField(max_length=150, unique=True, validators=[UnicodeUsernameValidator()])
    name = models.CharField("full name", max_length=200, help_text="As it should appear on a signed report.")
    is_admin = models.BooleanField("lab admin", default=False)
    is_cytotechnologist = models.BooleanField("cytotechnologist", default=False)
    can_rescreen = models.BooleanField("qualified to rescreen", default=False)
    is_pathologist = models.BooleanField("pathologist", default=False)
    is_active = models.BooleanField("active", default=True)
    # Every password link is signed with it, so a new link's nonce ends the older links.
    link_nonce = models.CharField(max_length=32, blank=True, editable=False)
    # Every login is signed with it, so a new one ends them all.
    login_nonce = models.CharField(max_length=32, blank=True, default="", db_default="", editable=False)
    created_at = models.DateTimeField(auto_now_add=True)

    objects: ClassVar[Users] = Users()
    USERNAME_FIELD = "username"

    class Meta:
        ordering = ["name", "id"]
        constraints = [
            models.UniqueConstraint(
                Lower("username"), name="one_user_per_name", violation_error_message="That username is taken."
            )
        ]

    def __str__(self) -> str:
        if getattr(self, "has_namesake", False):
            return f"{self.name} ({self.username})"
        return self.name or self.username

    def get_session_auth_hash(self) -> str:
        of_password = super().get_session_auth_hash()
        if not self.login_nonce:
            return of_password
        return salted_hmac("login", of_password + self.login_nonce, algorithm="sha256").hexdigest()

    @property
    def roles(self) -> frozenset[Role]:
        held = {
            Role.ADMIN: self.is_admin,
            Role.CYTOTECHNOLOGIST: self.is_cytotechnologist,
            Role.RESCREENER: self.is_cytotechnologist and self.can_rescreen,
            Role.PATHOLOGIST: self.is_pathologist,
        }
        return frozenset(role for role, holds in held.items() if holds and self.is_active)

    def has_role(self, *roles: str) -> bool:
        return not self.roles.isdisjoint(roles)

    @property
    def is_reader(self) -> bool:
        return self.is_cytotechnologist or self.is_pathologist


class SecondFactor(models.Model):
    """A person's authenticator app (TOTP), and the codes that stand in for it once each."""

    user = models.OneToOneField(User, models.CASCADE, related_name="second_factor")
    secret = models.CharField(max_length=64)
    last_step = models.BigIntegerField(help_text="The newest half minute whose code has been used.")
    recovery_digests = models.JSONField(default=list)
    failures = models.PositiveIntegerField(default=0, help_text="Wrong codes since the last right one.")
    locked_until = models.DateTimeField(null=True, blank=True)

    def __str__(self) -> str:
        return f"Second factor {self.pk}"


class Identity(models.Model):
    """Who a user is at the hospital's login. An account has either this or a password."""

    user = models.OneToOneField(User, models.CASCADE, related_name="identity")
    issuer = models.TextField()
    subject = models.CharField(max_length=255)

    class Meta:
        verbose_name_plural = "identities"
        constraints = [models.UniqueConstraint(fields=["issuer", "subject"], name="one_user_an_identity")]

    def __str__(self) -> str:
        return self.subject


class LoginRules(models.Model):
    """Who needs a second factor, and which of the hospital's groups give each role. There is one row."""

    GROUPS = {
        "is_admin": "admin_groups",
        "is_cytotechnologist": "cytotechnologist_groups",
        "can_rescreen": "rescreener_groups",
        "is_pathologist": "pathologist_groups",
    }

    admins_need_code = models.BooleanField("lab admins", default=False)
    cytotechnologists_need_code = models.BooleanField("cytotechnologists", default=False)
    pathologists_need_code = models.BooleanField("pathologists", default=False)
    hospital_is_enough = models.BooleanField(
        "the hospital's login has a second factor of its own",
        default=False,
        help_text="Those who come in through it then need none here. Cytodesk cannot check this.",
    )
    admin_groups = models.TextField("lab admin", max_length=2000, blank=True)
    cytotechnologist_groups = models.TextField("cytotechnologist", max_length=2000, blank=True)
    rescreener_groups = models.TextField("qualified to rescreen", max_length=2000, blank=True)
    pathologist_groups = models.TextField("pathologist", max_length=2000, blank=True)

    class Meta:
        verbose_name_plural = "login rules"
        constraints = [models.CheckConstraint(condition=Q(id=1), name="one_set_of_login_rules")]

    def __str__(self) -> str:
        return "Login rules"

    @classmethod
    def current(cls) -> "LoginRules":
        return cls.objects.filter(pk=1).first() or cls(pk=1)

    def require_code_of(self, user: User) -> bool:
        by_role = (
            (self.admins_need_code and user.is_admin)
            or (self.cytotechnologists_need_code and user.is_cytotechnologist)
            or (self.pathologists_need_code and user.is_pathologist)
        )
        return by_role and not (self.hospital_is_enough and Identity.objects.filter(user=user).exists())

    def groups(self) -> dict[str, set[str]]:
        """By the user's field. A role that has no group is left to an admin."""
        lines = {role: getattr(self, field).splitlines() for role, field in self.GROUPS.items()}
        named = {role: {line.strip() for line in text} - {""} for role, text in lines.items()}
        return {role: groups for role, groups in named.items() if groups}


class Device(models.Model):
    """A camera, a scanner or a laboratory information system."""

    class Scope(models.TextChoices):
        CAMERA = "camera", "Camera: submits images and reads their results"
        LIS = "lis", "LIS: also manages orders and reads signed reports"

    name = models.CharField(max_length=100, unique=True)
    scope = models.CharField(max_length=10, choices=Scope, default=Scope.CAMERA)
    issuer = models.CharField(
        max_length=100,
        blank=True,
        help_text="Whose patient IDs it sends, such as a hospital's name. Empty for the lab's own.",
    )
    microns_per_pixel = models.FloatField(
        "scale (µm per pixel)",
        null=True,
        blank=True,
        validators=[MinValueValidator(MIN_MICRONS_PER_PIXEL), MaxValueValidator(MAX_MICRONS_PER_PIXEL)],
        help_text="Used when a request gives none. If empty, it is read from the file or estimated.",
    )
    is_active = models.BooleanField("active", default=True)
    created_at = models.DateTimeField(auto_now_add=True)

    is_authenticated = True  # A device stands in for request.user in the API.
    token_issuer: User | None = None  # Who issued the token that this request came with.

    class Meta:
        ordering = ["name"]

    def __str__(self) -> str:
        return self.name

    @property
    def roles(self) -> frozenset[Role]:
        if not self.is_active:
            return frozenset()
        return frozenset({Role.CAMERA, Role.LIS} if self.scope == self.Scope.LIS else {Role.CAMERA})


def person_behind(actor: object) -> User | None:
    """Whose eyes an answer may reach: the user's, or those of the admin who was shown a device's token."""
    person = actor.token_issuer if isinstance(actor, Device) else actor
    return person if isinstance(person, User) and person.is_active else None


class TokenQuerySet(models.QuerySet["Token"]):
    def visible_to(self, actor: object) -> "TokenQuerySet":
        if not isinstance(actor, User):
            return self.none()
        return self.all() if has_role(actor, Role.ADMIN) else self.filter(user=actor)


class Token(models.Model):
    """Lets a device, or a person's script, use the API. Only its hash is kept."""

    device = models.ForeignKey(Device, models.PROTECT, null=True, blank=True, related_name="tokens")
    user = models.ForeignKey(User, models.PROTECT, null=True, blank=True, related_name="tokens")
    # Empty for the command line. A device's token is blind wherever the admin who was shown it is.
    issued_by = models.ForeignKey(User, models.PROTECT, null=True, blank=True, related_name="+")
    digest = models.CharField(max_length=64, unique=True)
    prefix = models.CharField(
        max_length=12, help_text="The token's first characters, to tell it from others."
    )
    created_at = models.DateTimeField(auto_now_add=True)
    last_used_at = models.DateTimeField(null=True, blank=True)
    revoked_at = models.DateTimeField(null=True, blank=True)

    objects = TokenQuerySet.as_manager()

    class Meta:
        ordering = ["-id"]
        constraints = [
            models.CheckConstraint(
                condition=Q(device__isnull=True) ^ Q(user__isnull=True), name="token_has_one_owner"
            )
        ]

    def __str__(self) -> str:
        return f"{self.prefix}…"

    @property
    def owner(self) -> Device | User:
        owner = self.device or self.user
        assert owner is not None
        return owner


class Lab(models.Model):
    """The lab itself, as its reports name it. There is one row."""

    name = models.CharField(max_length=200, blank=True)
    address = models.TextField(max_length=500, blank=True)
    phone = models.CharField(max_length=50, blank=True)
    time_zone = models.CharField(
        max_length=64,
        blank=True,
        default="",
        db_default="",
        validators=[validate_zone],
        help_text="Every time is shown in it, and each day begins by it.",
    )
    model_draw_percent = models.PositiveSmallIntegerField(
        "negatives that the model may draw for rescreen, in %",
        default=5,
        validators=[MaxValueValidator(100)],
        help_text="Those that it ranks highest, on top of the random 10%. 0 turns this off.",
    )
    hold_for_hpv = models.BooleanField(
        "hold reports while HPV is pending",
        default=False,
        db_default=False,
        help_text="A pathologist can still sign one that must not wait.",
    )

    class Meta:
        constraints = [models.CheckConstraint(condition=Q(id=1), name="one_lab")]

    def __str__(self) -> str:
        return self.name or "Cytology laboratory"

    @classmethod
    def current(cls) -> "Lab":
        return cls.objects.filter(pk=1).first() or cls(pk=1)


class UserRequest(HttpRequest):
    """A request that has passed its role check."""

    user: User


def actor_of(request: HttpRequest) -> User | Device:
    return cast(User | Device, request.user)


def user_of(request: HttpRequest) -> User:
    return cast(User, request.user)
