from ipaddress import IPv4Network, IPv6Network, ip_address, ip_network

from django.core.exceptions import ValidationError
from django.core.validators import MaxValueValidator, MinValueValidator, RegexValidator
from django.db import models
from django.db.models import Q
from django.urls import reverse
from django.utils import timezone

from portal.accounts.models import Device
from portal.cases.models import Case
from portal.cases.patients import Patient
from portal.hl7.reading import CHARSETS, UTF_8
from portal.identifiers import validate_one_line
from portal.reports.models import Report

LOOPBACK = "127.0.0.1, ::1"


class PeerQuerySet(models.QuerySet["Peer"]):
    def active(self) -> "PeerQuerySet":
        working = self.filter(is_active=True, device__is_active=True, device__scope=Device.Scope.LIS)
        return working.select_related("device")

    def receiving(self) -> "PeerQuerySet":
        return self.active().exclude(host="")


class Peer(models.Model):
    """A LIS that speaks HL7. Its device has its name and its issuer, and acts for it in the audit trail."""

    device = models.OneToOneField(Device, models.PROTECT, related_name="+")
    is_active = models.BooleanField("active", default=True)
    addresses = models.CharField(
        "take messages from",
        max_length=1000,
        blank=True,
        help_text="IP addresses or networks, with commas between, such as 10.1.2.3, 10.1.4.0/28.",
    )
    authority = models.CharField(
        "that issuer's name in PID-3",
        max_length=100,
        blank=True,
        validators=[validate_one_line],
        help_text="The assigning authority that the LIS gives those IDs. Any other is kept as an issuer.",
    )
    host = models.CharField(
        "send reports to",
        max_length=253,
        blank=True,
        validators=[RegexValidator(r"\A[A-Za-z0-9._:-]+\Z", "Give a host's name or its IP address.")],
        help_text="A host. It gets every report signed since this LIS was added.",
    )
    port = models.PositiveIntegerField(
        null=True, blank=True, validators=[MinValueValidator(1), MaxValueValidator(65535)]
    )
    tls = models.BooleanField("send over TLS", default=False)
    own_orders_only = models.BooleanField("send only the reports that it ordered by HL7", default=False)
    application = models.CharField("its application (MSH-5)", max_length=100, blank=True)
    facility = models.CharField("its facility (MSH-6)", max_length=100, blank=True)
    charset = models.CharField(
        "character set",
        max_length=20,
        choices=[(name, name) for name in CHARSETS],
        default=UTF_8,
        help_text="Of the reports, and of its messages that name none.",
    )
    queued_up_to = models.PositiveBigIntegerField(default=0, help_text="Its place in the feed of reports.")

    objects = PeerQuerySet.as_manager()

    class Meta:
        ordering = ["id"]

    def __str__(self) -> str:
        return self.device.name

    def networks(self) -> list[IPv4Network | IPv6Network]:
        return [ip_network(word) for word in self.addresses.replace(",", " ").split()]

    def lists(self, address: str) -> bool:
        sender = ip_address(address)
        return any((getattr(sender, "ipv4_mapped", None) or sender) in net for net in self.networks())

    def clean(self) -> None:
        try:
            networks = self.networks()
        except ValueError as error:
            raise ValidationError({"addresses": f"{error}."}) from error
        if any(network.prefixlen == 0 for network in networks):
            raise ValidationError({"addresses": "That is every address. List the LIS's own."})
        for other in Peer.objects.filter(is_active=True).exclude(pk=self.pk) if self.is_active else ():
            if any(ours.overlaps(theirs) for ours in networks for theirs in other.networks()):
                raise ValidationError({"addresses": f"“{other}” is listed with one of these already."})
        if bool(self.host) != bool(self.port):
            raise ValidationError({"port": "Give both the host and the port, or neither."})


class Message(models.Model):
    """One message, in or out, with its latest answer. It is deleted with the patient that it names."""

    class Status(models.TextChoices):
        FILED = "filed", "Filed"
        NOTED = "noted", "Nothing to file"
        WAITING = "waiting", "Waiting for its order"
        REFUSED = "refused", "Refused"
        QUEUED = "queued", "Not yet acknowledged"
        DELIVERED = "delivered", "Acknowledged"
        SET_ASIDE = "set_aside", "Set aside"

    peer = models.ForeignKey(Peer, models.PROTECT, related_name="messages", db_index=False)
    outgoing = models.BooleanField(default=False)
    withdrawal = models.BooleanField(default=False, help_text="It takes back a report on the wrong patient.")
    kind = models.CharField(max_length=20, blank=True, help_text="Such as ORU^R01.")
    control_id = models.CharField(max_length=200, blank=True, db_index=True)
    digest = models.CharField(max_length=64, help_text="What makes it the same message when it comes again.")
    body = models.BinaryField(help_text="As it arrived. A report's leaves out the PDF, which is stored once.")
    fault = models.TextField(blank=True, help_text="Why the body is not the whole of a proper frame.")
    written_at = models.DateTimeField(default=timezone.now, help_text="By its sender's clock.")
    created_at = models.DateTimeField(default=timezone.now)

    status = models.CharField(max_length=10, choices=Status)
    outcome = models.TextField(blank=True, help_text="What became of it, in a sentence.")
    answer = models.BinaryField(default=b"", blank=True)
    attempts = models.PositiveIntegerField(default=0, help_text="How often it has arrived, or been sent.")
    status_since = models.DateTimeField(default=timezone.now)
    next_attempt_at = models.DateTimeField(null=True)

    # Whom and what it names. The texts find it while there is no such record to link to.
    patient = models.ForeignKey(Patient, models.CASCADE, null=True, related_name="+")
    case = models.ForeignKey(Case, models.CASCADE, null=True, related_name="+")
    report = models.ForeignKey(Report, models.CASCADE, null=True, related_name="+")
    identifier = models.CharField(max_length=100, blank=True, db_index=True)
    birth_date = models.DateField(null=True, db_index=True)
    accession_key = models.TextField(blank=True, db_index=True)
    order_number = models.CharField(max_length=100, blank=True)

    class Meta:
        ordering = ["-id"]
        indexes = [
            models.Index(fields=["status", "id"], name="hl7_by_status"),
            models.Index(fields=["peer", "id"], condition=Q(status="queued"), name="hl7_outbox"),
        ]
        constraints = [models.UniqueConstraint(fields=["peer", "digest"], name="one_hl7_message")]

    def __str__(self) -> str:
        return f"HL7 message {self.pk}"

    def get_absolute_url(self) -> str:
        return reverse("hl7-message", args=[self.pk])

    def settle(self, status: "Message.Status", outcome: str) -> None:
        if status != self.status:
            self.status_since = timezone.now()
        self.status, self.outcome = status, outcome


class Filing(models.Model):
    """That a message was filed. By it a later one finds its order, and an older one is known to be stale."""

    class Topic(models.TextChoices):
        ORDER = "order"
        HPV_ORDER = "hpv_order"
        HPV = "hpv"
        HISTOLOGY = "histology"
        PATIENT = "patient"

    message = models.ForeignKey(Message, models.CASCADE, related_name="filings")
    topic = models.CharField(max_length=10, choices=Topic)
    case = models.ForeignKey(Case, models.CASCADE, null=True, related_name="+")
    number = models.TextField(blank=True, db_index=True, help_text="The order's, or the biopsy's accession.")
    said = models.JSONField(default=dict, help_text="What later messages are compared with, or must repeat.")

    class Meta:
        ordering = ["id"]

    def __str__(self) -> str:
        return f"{self.get_topic_display()} in message {self.message_id}"
