from argparse import ArgumentParser
from typing import Any

from django.core.management import BaseCommand

from portal.bench import watch


class Command(BaseCommand):
    help = "Sends a camera's new pictures to the case that is open at its bench."
    requires_system_checks = ()

    def add_arguments(self, parser: ArgumentParser) -> None:
        watch.add_arguments(parser)

    def handle(self, *args: Any, **options: Any) -> None:
        watch.watch(options["folder"], options["bench"], options["url"])
