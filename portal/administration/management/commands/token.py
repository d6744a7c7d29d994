from argparse import ArgumentParser
from typing import Any

from django.core.management import CommandError

from portal.accounts.models import Device
from portal.accounts.roles import CONSOLE
from portal.accounts.tokens import issue_token
from portal.administration.managing import save_device
from portal.server.command import LabCommand


class Command(LabCommand):
    help = "Creates a camera's token, which submits images and reads its own results, and prints it."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("name", help="The device. It is created if it is new.")
        parser.add_argument("--lis", action="store_true", help="Also manage orders and read signed reports.")
        parser.add_argument("--issuer", help="Whose patient IDs the device sends.")
        parser.add_argument("--mpp", type=float, help="The device's scale, in µm per pixel.")

    def handle(self, *args: Any, name: str, lis: bool, **options: Any) -> None:
        scope = Device.Scope.LIS if lis else Device.Scope.CAMERA
        known = Device.objects.filter(name=name).first()
        if known and not (known.is_active and known.scope == scope):
            raise CommandError(f"{name} is deactivated or has another scope. See the Devices page.")
        values = {
            "name": name,
            "scope": scope,
            "issuer": options["issuer"],
            "microns_per_pixel": options["mpp"],
        }
        given = {field: value for field, value in values.items() if value is not None}
        device = save_device(CONSOLE, known.pk if known else None, **given)
        self.stdout.write(issue_token(CONSOLE, device))
