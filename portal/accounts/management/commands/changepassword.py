import getpass
from typing import Any

from django.contrib.auth.management.commands import changepassword

from portal.accounts.models import User
from portal.accounts.passwords import note_new_password
from portal.accounts.roles import CONSOLE


class Command(changepassword.Command):
    help = "Sets a user's password, and ends their logins and tokens."

    def handle(self, *args: Any, **options: Any) -> str | None:
        done = super().handle(*args, **options)
        note_new_password(CONSOLE, User.objects.get(username=options["username"] or getpass.getuser()))
        return done
