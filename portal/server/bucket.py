"""From CYTODESK_S3_URL to the settings of django-storages."""

from typing import Any
from urllib.parse import urlsplit

import environ
from django.core.exceptions import ImproperlyConfigured


def bucket_at(url: str, env: environ.Env) -> dict[str, Any]:
    from botocore.config import Config  # slow to import, and a laptop has no use for it

    parts = urlsplit(url)
    bucket, _, folder = parts.path.strip("/").partition("/")
    if parts.scheme not in ("http", "https") or not parts.hostname or not bucket or "@" in parts.netloc:
        raise ImproperlyConfigured("CYTODESK_S3_URL must look like https://HOST/BUCKET.")
    options = {
        "endpoint_url": f"{parts.scheme}://{parts.netloc}",
        "bucket_name": bucket,
        "location": folder,
        # Required, since boto3 would otherwise ask other hosts for keys.
        "access_key": _required("CYTODESK_S3_ACCESS_KEY", env),
        "secret_key": _required("CYTODESK_S3_SECRET_KEY", env),
        "security_token": None,
        "session_profile": None,
        "region_name": env("CYTODESK_S3_REGION", default="") or "us-east-1",
        "max_memory_size": 16 << 20,
        "client_config": Config(
            s3={"addressing_style": "path"},
            connect_timeout=5,
            # Over HTTPS, boto3 would add trailing checksums, which many stores other than Amazon's reject.
            request_checksum_calculation="when_required",
            response_checksum_validation="when_required",
            retries={"mode": "standard", "total_max_attempts": 3},
        ),
    }
    return {"BACKEND": "annotations.storage.bucket.BucketStorage", "OPTIONS": options}


def _required(name: str, env: environ.Env) -> str:
    if not (value := env(name, default="")):
        raise ImproperlyConfigured(f"CYTODESK_S3_URL needs {name} as well.")
    return value
