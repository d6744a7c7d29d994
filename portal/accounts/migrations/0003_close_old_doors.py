"""Applies the rules for tokens, links and failed logins to those that are stored already."""

import secrets
from datetime import timedelta

from django.db import migrations
from django.db.models import Count
from django.utils import timezone


def settle_tokens(apps, schema_editor):
    Event, Token = apps.get_model("audit", "Event"), apps.get_model("accounts", "Token")
    for token in Token.objects.select_related("device", "user"):
        kind, owner = ("device", token.device) if token.device else ("user", token.user)
        about = Event.objects.filter(target_type=kind, target_id=str(owner.pk))
        issued = about.filter(action="token.issued", details__token=token.prefix)
        token.issued_by_id = issued.values_list("user", flat=True).first()
        since, why = about.filter(at__gt=token.created_at), None
        if not owner.is_active or since.filter(action="device.changed", details__has_key="is_active"):
            why = "deactivated"
        elif since.filter(action="user.password_set"):
            why = "a new password was set"
        if why and not token.revoked_at:
            token.revoked_at = timezone.now()
            Event.objects.create(
                actor="Cytodesk",
                action="token.revoked",
                target_type=kind,
                target_id=str(owner.pk),
                details={"token": token.prefix, "why": f"{why}, before an upgrade"},
            )
        token.save()


def end_rival_links(apps, schema_editor):
    """A user's only link goes on working. Of several, the newest cannot be told apart, so all end."""
    Event, User = apps.get_model("audit", "Event"), apps.get_model("accounts", "User")
    links = Event.objects.filter(action="user.reset_link_issued", at__gt=timezone.now() - timedelta(days=1))
    for row in links.order_by().values("target_id").annotate(links=Count("pk")).filter(links__gt=1):
        User.objects.filter(pk=row["target_id"]).update(link_nonce=secrets.token_hex(16))


def forget_mistyped_names(apps, schema_editor):
    """A name that is no account's may be a password."""
    names = [
        name.lower() for name in apps.get_model("accounts", "User").objects.values_list("username", flat=True)
    ]
    apps.get_model("axes", "AccessAttempt").objects.exclude(username__in=names).delete()


class Migration(migrations.Migration):
    dependencies = [
        ("accounts", "0002_token_issuer_and_link_nonce"),
        ("audit", "0002_rows_are_only_added"),
        ("axes", "0009_add_session_hash"),
    ]
    operations = [
        migrations.RunPython(step, migrations.RunPython.noop)
        for step in (settle_tokens, end_rival_links, forget_mistyped_names)
    ]
