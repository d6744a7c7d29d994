import re
from itertools import groupby, pairwise

from django.db import migrations

from portal.identifiers import fold


def list_duplicates(apps, schema_editor):
    """The patients on record who share an ID, or a name and a date of birth."""
    Patient, Likeness = apps.get_model("cases", "Patient"), apps.get_model("cases", "Likeness")
    pairs = set()
    by_id = Patient.objects.order_by("identifier_key", "issuer_key", "id")
    rows = by_id.values_list("id", "name", "birth_date", "twin", "identifier_key", "issuer_key").iterator()
    for one, other in pairwise(rows):
        strangers = all(one[1:3] + other[1:3]) and words(one[1]) != words(other[1]) and one[2] != other[2]
        if one[4:] == other[4:] and (other[3] or not strangers):
            pairs.add((one[0], other[0]))
    born = Patient.objects.exclude(birth_date=None).exclude(name="").order_by("birth_date")
    for _, same_day in groupby(born.values_list("id", "name", "birth_date").iterator(), lambda row: row[2]):
        for one, other in pairwise(sorted((words(name), pk) for pk, name, _ in same_day)):
            if one[0] == other[0]:
                pairs.add((one[1], other[1]))
    Likeness.objects.bulk_create([Likeness(older_id=a, newer_id=b) for a, b in sorted(pairs)], batch_size=500)


def words(name):
    return sorted(re.findall(r"[^\s,.^]+", fold(name)))


class Migration(migrations.Migration):
    dependencies = [("cases", "0006_merges_and_opt_outs")]
    operations = [migrations.RunPython(list_duplicates, migrations.RunPython.noop)]
