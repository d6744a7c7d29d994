from django.core.files.uploadedfile import SimpleUploadedFile

from tests.factories import png


def upload(client, data=None, name="field.png", query="", **fields):
    file = SimpleUploadedFile(name, png(64, 48) if data is None else data)
    fields = {"accession": "A1", "patient_id": "P1", **fields}
    return client.post(f"/api/v1/images/{query}", {"file": file, **fields}, format="multipart")
