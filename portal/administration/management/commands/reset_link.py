from argparse import ArgumentParser
from typing import Any

from django.conf import settings
from django.core.management import CommandError

from portal.accounts.links import issue_password_link
from portal.accounts.models import User
from portal.accounts.roles import CONSOLE
from portal.accounts.second_factor import reset_factor
from portal.server.command import LabCommand


class Command(LabCommand):
    help = "Prints a one-time link that sets a user's password, for when no admin can log in."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("username")
        parser.add_argument("--port", type=int, default=8000, help="The port that `serve` was given.")
        parser.add_argument(
            "--second-factor", action="store_true", help="Also remove the second factor, as for a lost phone."
        )

    def handle(self, *args: Any, username: str, port: int, **options: Any) -> None:
        user = User.objects.filter(username__iexact=username, is_active=True).first()
        if user is None:
            raise CommandError(f"No active user is called {username}.")
        if options["second_factor"]:
            reset_factor(CONSOLE, user)
        self.stdout.write(
            (settings.PUBLIC_URL or f"http://127.0.0.1:{port}") + issue_password_link(CONSOLE, user)
        )
