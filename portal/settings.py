"""One set of settings for a laptop and for a server. docs/integration/install.md lists the variables."""

import os
import ssl
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import django_stubs_ext
import environ

from portal.server.bucket import bucket_at
from portal.server.data_folder import secret_key

django_stubs_ext.monkeypatch()
env = environ.Env()

# A wheel carries templates/ and static/ inside the package; a checkout keeps them beside it.
PACKAGE = Path(__file__).resolve().parent
IN_CHECKOUT = (PACKAGE.parent / "manage.py").exists()
ASSETS = PACKAGE.parent if IN_CHECKOUT else PACKAGE
DEFAULT_DATA = ASSETS / "data" if IN_CHECKOUT else Path.home() / ".cytodesk"
DATA_DIR = Path(env("CYTODESK_DATA", default="") or DEFAULT_DATA).expanduser().resolve()

DEBUG = False
SECRET_KEY = secret_key(DATA_DIR)

INSTALLED_APPS = [
    "portal.accounts",  # First, so that its `changepassword` command replaces Django's.
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.sessions",
    "django.contrib.messages",
    "django.contrib.staticfiles",
    "django.contrib.humanize",
    "axes",
    "django_filters",
    "rest_framework",
    "drf_spectacular",
    "drf_spectacular_sidecar",
    "annotations",
    "portal.server",
    "portal.audit",
    "portal.cases",
    "portal.history",
    "portal.workload",
    "portal.patients",
    "portal.intake",
    "portal.archive",
    "portal.reports",
    "portal.demo",
    "portal.review",
    "portal.bench",
    "portal.learning",
    "portal.quality",
    "portal.hl7",
    "portal.status",
    "portal.backups",
    "portal.administration",
    "portal.erasure",
    "portal.supervisor",
    "portal.evaluation",
    "portal.benchmarks",
]

MIDDLEWARE = [
    "django.middleware.security.SecurityMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "csp.middleware.CSPMiddleware",
    "portal.server.middleware.PrivateByDefault",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "portal.server.middleware.InLabTime",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "portal.accounts.same_user.RefuseAnotherUsersPage",
    "django.contrib.auth.middleware.LoginRequiredMiddleware",
    "portal.accounts.idle.ExtendLoginOnActivity",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "portal.server.middleware.ShowRefusals",
    "axes.middleware.AxesMiddleware",
]

ROOT_URLCONF = "portal.urls"
WSGI_APPLICATION = "portal.wsgi.application"
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [ASSETS / "templates"],
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
                "portal.navigation.navigation",
                "portal.accounts.same_user.page_user",
            ],
            "libraries": {"labels": "portal.review.labels"},
        },
    }
]
TIME_ZONE = env("CYTODESK_TIME_ZONE", default="UTC")  # until the lab chooses its own
LANGUAGE_CODE = "en-gb"

# Storage

DATABASE_URL = env("DATABASE_URL", default="")
DATABASES: dict[str, dict[str, Any]] = {
    "default": env.db_url_config(DATABASE_URL)
    if DATABASE_URL
    else {"ENGINE": "django.db.backends.sqlite3", "NAME": DATA_DIR / "cytodesk.sqlite3"}
}
if DATABASES["default"]["ENGINE"].endswith("sqlite3"):
    DATABASES["default"]["OPTIONS"] = {
        "init_command": "PRAGMA journal_mode=WAL",
        "transaction_mode": "IMMEDIATE",
        "timeout": 120,  # Writers wait their turn. On an overloaded machine, late is better than refused.
    }
DATABASES["default"] |= {"CONN_MAX_AGE": 60, "CONN_HEALTH_CHECKS": True}
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"

MEDIA_ROOT = DATA_DIR / "files"
# Not the system's folder, where nothing would clear away the uploads of a killed process.
FILE_UPLOAD_TEMP_DIR = DATA_DIR / "incoming"
FILE_UPLOAD_TEMP_DIR.mkdir(mode=0o700, exist_ok=True)
S3_URL = env("CYTODESK_S3_URL", default="")
STORAGES = {
    "default": bucket_at(S3_URL, env) if S3_URL else {"BACKEND": "annotations.storage.disk.DiskStorage"},
    "staticfiles": {"BACKEND": "django.contrib.staticfiles.storage.StaticFilesStorage"},
}
CACHE_BYTES = int(env.float("CYTODESK_CACHE_GB", default=20) * 10**9)
STATIC_URL = "/static/"
STATICFILES_DIRS = [ASSETS / "static"]
WHITENOISE_USE_FINDERS = True

# Workers

REDIS_URL = env("REDIS_URL", default="")
QUEUE_DIR = DATA_DIR / "queue"
CELERY_BROKER_URL = REDIS_URL or "filesystem://localhost"
CELERY_BROKER_TRANSPORT = None if REDIS_URL else "portal.server.folder_queue:Transport"
CELERY_BROKER_TRANSPORT_OPTIONS: dict[str, Any] = (
    {"socket_connect_timeout": 2, "socket_timeout": 10, "max_retries": 1}
    if REDIS_URL
    else {
        "control_folder": str(QUEUE_DIR / "control"),
        "polling_interval": 0.05,
    }
)
if urlsplit(REDIS_URL).scheme == "rediss":  # Celery's own default trusts any certificate.
    CELERY_BROKER_USE_SSL = {"ssl_cert_reqs": ssl.CERT_REQUIRED}
CELERY_BROKER_CONNECTION_MAX_RETRIES = None
CELERY_TASK_PUBLISH_RETRY = False
CELERY_TASK_DEFAULT_QUEUE = "uploads"
CELERY_TASK_ROUTES = {
    "portal.erasure.tasks.finish_erasure": {"queue": "slides"},
    "portal.learning.tasks.*": {"queue": "training"},
    "portal.intake.tasks.*_slide*": {"queue": "slides"},
    "portal.intake.tasks.analyse_archive_image": {"queue": "slides"},
}
CELERY_TASK_ACKS_LATE = True
CELERY_TASK_IGNORE_RESULT = True
CELERY_WORKER_PREFETCH_MULTIPLIER = 1
CELERY_WORKER_ENABLE_REMOTE_CONTROL = False
CELERY_WORKER_HIJACK_ROOT_LOGGER = False

# Work is given to another worker when its lease runs out. A living worker renews its lease.
LEASE_SECONDS = env.float("CYTODESK_LEASE_SECONDS", default=90)
SWEEP_SECONDS = env.float("CYTODESK_SWEEP_SECONDS", default=30)

# `serve` calls these at start and then regularly. Each sends again the work that the broker lost.
SWEEPS = [
    "portal.server.zones.follow_lab_zone",  # First, so that the others keep the lab's time.
    "portal.intake.tasks.sweep",
    "portal.intake.uploads.sweep",
    "portal.learning.tasks.sweep",
    "portal.status.tasks.sweep",
    "portal.quality.counting.sweep",
    "portal.accounts.idle.sweep",
    "portal.erasure.tasks.sweep",
]
# These look after the machine's own data folder, so they go on where there are no workers too.
LOCAL_SWEEPS = ["portal.erasure.tasks.empty_cache"]

# A folder of public sets for full training runs to mix in.
PUBLIC_SETS = env("CYTODESK_PUBLIC_SETS", default="")

# HL7. docs/integration/hl7.md explains these.

HL7_LISTEN = env("CYTODESK_HL7_LISTEN", default="")
HL7_CERT = env("CYTODESK_HL7_CERT", default="")
HL7_KEY = env("CYTODESK_HL7_KEY", default="")
HL7_CLIENT_CA = env("CYTODESK_HL7_CLIENT_CA", default="")
HL7_CA = env("CYTODESK_HL7_CA", default="")

# Logins

AUTH_USER_MODEL = "accounts.User"
AUTHENTICATION_BACKENDS = ["axes.backends.AxesStandaloneBackend", "django.contrib.auth.backends.ModelBackend"]
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": f"django.contrib.auth.password_validation.{name}Validator"}
    for name in ("UserAttributeSimilarity", "MinimumLength", "CommonPassword", "NumericPassword")
]
LOGIN_URL = LOGOUT_REDIRECT_URL = "login"
LOGIN_REDIRECT_URL = "/"
PASSWORD_RESET_TIMEOUT = 24 * 60 * 60
SESSION_COOKIE_AGE = env.int("CYTODESK_IDLE_MINUTES", default=30) * 60
AXES_FAILURE_LIMIT = 5
AXES_COOLOFF_TIME = 0.25  # hours
AXES_LOCKOUT_PARAMETERS = [["username", "ip_address"]]
AXES_USERNAME_CALLABLE = "portal.accounts.lockout.username_of"
AXES_RESET_ON_SUCCESS = True
AXES_RESET_COOL_OFF_ON_FAILURE_DURING_LOCKOUT = False
AXES_LOCKOUT_TEMPLATE = "accounts/locked_out.html"
AXES_DISABLE_ACCESS_LOG = True

# The hospital's login, by OpenID Connect. It is off without an issuer.
OIDC_ISSUER = env.str("CYTODESK_OIDC_ISSUER", default="")
OIDC_CLIENT_ID = env.str("CYTODESK_OIDC_CLIENT_ID", default="")
OIDC_CLIENT_SECRET = os.environ.get("CYTODESK_OIDC_CLIENT_SECRET", "")  # `env` would expand a leading $.
OIDC_SCOPES = env.str("CYTODESK_OIDC_SCOPES", default="") or "profile"
OIDC_GROUPS_CLAIM = env.str("CYTODESK_OIDC_GROUPS_CLAIM", default="") or "groups"

# The network. Without a public address, the site answers only to this machine's own names.

PUBLIC_URL = env("CYTODESK_URL", default="").rstrip("/")
PROXIES = env.int("CYTODESK_PROXIES", default=int(PUBLIC_URL.startswith("https://")))
ALLOWED_HOSTS = ["127.0.0.1", "localhost", "[::1]"]
if PUBLIC_URL:
    ALLOWED_HOSTS.append(urlsplit(PUBLIC_URL).hostname)
    CSRF_TRUSTED_ORIGINS = [PUBLIC_URL]
if PUBLIC_URL.startswith("https://"):
    SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https")
    SECURE_SSL_REDIRECT = SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = True
    SECURE_SSL_HOST = urlsplit(PUBLIC_URL).netloc
    SECURE_REDIRECT_EXEMPT = ["^healthz$"]
    SECURE_HSTS_SECONDS = 365 * 24 * 60 * 60
    SECURE_HSTS_INCLUDE_SUBDOMAINS = SECURE_HSTS_PRELOAD = True

CONTENT_SECURITY_POLICY = {
    "DIRECTIVES": {
        "default-src": ["'self'"],
        "style-src": ["'self'"],
        "img-src": ["'self'", "data:", "blob:"],
        "object-src": ["'none'"],
        "base-uri": ["'none'"],
        "form-action": ["'self'"],
        "frame-ancestors": ["'none'"],
    }
}

# The API

REST_FRAMEWORK = {
    "DEFAULT_AUTHENTICATION_CLASSES": [
        "portal.accounts.access.BearerToken",
        "rest_framework.authentication.SessionAuthentication",
    ],
    "DEFAULT_PERMISSION_CLASSES": ["portal.accounts.access.HasRole"],
    "DEFAULT_RENDERER_CLASSES": ["rest_framework.renderers.JSONRenderer"],
    "DEFAULT_PARSER_CLASSES": [
        "portal.api.parsers.JSONParser",
        "rest_framework.parsers.MultiPartParser",
        "rest_framework.parsers.FormParser",
    ],
    "DEFAULT_FILTER_BACKENDS": ["django_filters.rest_framework.DjangoFilterBackend"],
    "DEFAULT_PAGINATION_CLASS": "portal.api.paging.Pages",
    "DEFAULT_SCHEMA_CLASS": "portal.api.schema.SchemaWithErrors",
    "EXCEPTION_HANDLER": "portal.api.errors.handle",
}
SPECTACULAR_SETTINGS = {
    "TITLE": "Cytodesk API",
    "DESCRIPTION": "Send `Authorization: Bearer TOKEN`. A lab admin creates tokens on the Devices page.",
    "VERSION": "1",
    "TAGS": [{"name": name} for name in ("images", "cases", "reports")],  # These are listed first.
    "SCHEMA_PATH_PREFIX": "/api/v1",
    "SERVE_INCLUDE_SCHEMA": False,
    "COMPONENT_SPLIT_REQUEST": True,
    "SWAGGER_UI_DIST": "SIDECAR",
    "SWAGGER_UI_FAVICON_HREF": "SIDECAR",
    "ENUM_NAME_OVERRIDES": {
        "ImageStatusEnum": "annotations.models.Analysis.Status",
        "ImageKindEnum": "annotations.models.Image.Kind",
        "RunStatusEnum": "annotations.models.TrainingRun.Status",
        "RunKindEnum": "annotations.models.TrainingRun.Kind",
    },
}

LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"anonymous": {"()": "portal.server.logs.WithoutIdentity"}},
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "anonymous"}},
    "root": {"handlers": ["stderr"], "level": "WARNING"},
    "loggers": {
        "portal": {"level": "INFO"},
        "annotations": {"level": "INFO"},
        "django": {"handlers": [], "level": "ERROR"},
        "tifffile": {"level": "CRITICAL"},  # A damaged file gets a refusal of our own.
        # The web server's own handler would quote the URL of a request that it cannot serve.
        "gunicorn.error": {"handlers": [], "level": "WARNING", "propagate": True},
    },
}
