"""A small lab to back up, and the commands as a user calls them."""

import io

from django.core.management import CommandError, call_command

from annotations import storage
from portal.audit.trail import record
from portal.cases.patients import Patient
from portal.server.database import ensure_database
from tests.desk import file_image
from tests.factories import confirm
from tests.portal.reports.bench import HSIL, take

AWKWARD = 'Zoë "O\'Neil"\t\\N\n王 \u2028 🙂'


def fill_lab(case, pathologist):
    ensure_database()
    image = file_image(case, ["HSIL", "NILM"], name=AWKWARD)
    confirm(image.cells.earliest("id"), reader=pathologist)
    take(pathologist, case, "sign", HSIL)
    record(pathologist, "case.viewed", case, text=AWKWARD, nothing=None, third=1 / 3)
    Patient.objects.create(identifier="007", name=AWKWARD)
    return image


def spoil(name):
    """The same length, so only a hash can tell."""
    data = b"".join(storage.read(name))
    storage.put(name, [data[:-1], bytes([data[-1] ^ 1])])


def command(*arguments):
    """Gives standard output's lines, and the error if there was one."""
    out = io.StringIO()
    try:
        call_command(*map(str, arguments), stdout=out, stderr=io.StringIO())
    except CommandError as error:
        return out.getvalue().splitlines(), str(error)
    return out.getvalue().splitlines(), None
