import environ
import pytest
from django.core.exceptions import ImproperlyConfigured

from portal.server.bucket import bucket_at


@pytest.mark.parametrize(
    "url", ["s3://lab", "127.0.0.1/lab", "http://127.0.0.1/", "http://a:b@127.0.0.1/lab"]
)
def test_an_address_with_no_server_or_no_bucket_is_refused(url):
    with pytest.raises(ImproperlyConfigured, match="https://HOST/BUCKET"):
        bucket_at(url, environ.Env())


def test_a_bucket_needs_its_own_key(monkeypatch):
    monkeypatch.setenv("CYTODESK_S3_ACCESS_KEY", "lab")
    monkeypatch.setenv("CYTODESK_S3_SECRET_KEY", "")
    with pytest.raises(ImproperlyConfigured, match="CYTODESK_S3_SECRET_KEY"):
        bucket_at("http://127.0.0.1/lab", environ.Env())
