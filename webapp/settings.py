"""Django settings. Values that differ between installations come from environment variables."""

import os
from datetime import timedelta
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import dj_database_url
import django_stubs_ext
from django.utils.csp import CSP

from webapp.keys import compute_fingerprint, load_key

django_stubs_ext.monkeypatch()

PACKAGE_DIR = Path(__file__).resolve().parent
DATA_DIR = Path(os.environ.get("TIPLINE_DATA") or Path.home() / ".tipline").expanduser().resolve()
DATA_DIR.mkdir(mode=0o700, parents=True, exist_ok=True)

SECRET_KEY = os.environ.get("TIPLINE_SECRET_KEY") or load_key(DATA_DIR / "keys" / "secret")
# Separate from SECRET_KEY, which can be rotated: a new pseudonym key would change every pseudonym.
PSEUDONYM_KEY = os.environ.get("TIPLINE_PSEUDONYM_KEY") or load_key(DATA_DIR / "keys" / "pseudonym")

PUBLIC_URL = os.environ.get("TIPLINE_URL", "").rstrip("/")
ADDRESS_FILE = DATA_DIR / "address"
"""The file with the last URL of `tipline serve`, which other commands use to print links."""
BEHIND_TLS = PUBLIC_URL.startswith("https://")
TRUSTED_PROXY = os.environ.get("TIPLINE_PROXY", "127.0.0.1")
ALLOWED_HOSTS = ["127.0.0.1", "localhost", "[::1]", *filter(None, [urlsplit(PUBLIC_URL).hostname])]
CSRF_TRUSTED_ORIGINS = [PUBLIC_URL] if PUBLIC_URL else []
SECURE_SSL_REDIRECT = SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = BEHIND_TLS
SECURE_HSTS_INCLUDE_SUBDOMAINS = SECURE_HSTS_PRELOAD = BEHIND_TLS
SECURE_HSTS_SECONDS = 365 * 24 * 3600 if BEHIND_TLS else 0
SECURE_REDIRECT_EXEMPT = [r"^health/$"]

INSTALLED_APPS = [
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.sessions",
    "django.contrib.messages",
    "django.contrib.humanize",
    "axes",
    "rest_framework",
    "drf_spectacular",
    "annotate.accounts",
    "annotate.projects",
    "annotate.jobs",
    "annotate.images",
    "annotate.reading",
    "annotate.findings",
    "annotate.studies",
    "annotate.learning",
    "annotate.exchange",
    "annotate.tutor",
    "annotate.dashboard",
]
MIDDLEWARE = [
    "django.middleware.security.SecurityMiddleware",
    "django.middleware.csp.ContentSecurityPolicyMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "webapp.middleware.PageMiddleware",
    "django.contrib.auth.middleware.LoginRequiredMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "annotate.accounts.middleware.IdleTimeoutMiddleware",
    "axes.middleware.AxesMiddleware",
]
ROOT_URLCONF = "webapp.urls"
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [PACKAGE_DIR / "templates"],
        "APP_DIRS": True,
        "OPTIONS": {
            "builtins": ["webapp.vite", "django.contrib.humanize.templatetags.humanize"],
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
            ],
        },
    }
]
FORM_RENDERER = "django.forms.renderers.DjangoTemplates"

DATABASES: dict[str, Any] = {}
if url := os.environ.get("DATABASE_URL"):
    DATABASES["default"] = dj_database_url.parse(url, conn_max_age=600, conn_health_checks=True)
    # With server-side binding, psycopg prepares a repeated query, so that PostgreSQL reuses its plan.
    DATABASES["default"]["OPTIONS"] = {
        "connect_timeout": 5,
        "server_side_binding": True,
        "prepare_threshold": 5,
        **DATABASES["default"].get("OPTIONS", {}),
    }
else:
    DATABASES["default"] = {
        "ENGINE": "django.db.backends.sqlite3",
        "NAME": DATA_DIR / "tipline.sqlite3",
        "CONN_MAX_AGE": 600,
        # An IMMEDIATE transaction waits for the write lock. A deferred one fails if it cannot upgrade to it.
        "OPTIONS": {
            "transaction_mode": "IMMEDIATE",
            "timeout": 30,
            "init_command": "PRAGMA journal_mode=WAL; PRAGMA secure_delete=ON",
        },
    }
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
TIME_ZONE = os.environ.get("TIPLINE_TIME_ZONE", "UTC")
USE_I18N = False
LANGUAGE_CODE = "en-gb"

MEDIA_ROOT = DATA_DIR / "files"
STORAGES: dict[str, Any] = {"default": {"BACKEND": "annotate.common.storage.DiskStorage"}}
if bucket := os.environ.get("TIPLINE_S3_BUCKET"):
    # The endpoint and credentials come from boto3's AWS_* environment variables.
    STORAGES["default"] = {"BACKEND": "storages.backends.s3.S3Storage", "OPTIONS": {"bucket_name": bucket}}
    # Larger files are spooled to disk. By default, a file of any size is held in memory.
    AWS_S3_MAX_MEMORY_SIZE = 32 * 2**20
FILE_UPLOAD_HANDLERS = [
    "django.core.files.uploadhandler.MemoryFileUploadHandler",
    "webapp.server.encrypted_files.EncryptedFileUploadHandler",
]
FILE_UPLOAD_PERMISSIONS = 0o600
FILE_UPLOAD_DIRECTORY_PERMISSIONS = 0o700
DATA_UPLOAD_MAX_MEMORY_SIZE = 16 * 2**20
STATIC_URL = "/static/"
STATIC_ROOT = PACKAGE_DIR / "static"
WHITENOISE_IMMUTABLE_FILE_TEST = r"^/static/assets/"

AUTH_USER_MODEL = "accounts.User"
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": "django.contrib.auth.password_validation.MinimumLengthValidator"},
    {"NAME": "django.contrib.auth.password_validation.CommonPasswordValidator"},
]
AUTHENTICATION_BACKENDS = [
    "axes.backends.AxesStandaloneBackend",
    "annotate.accounts.backends.PasswordBackend",
]
AXES_FAILURE_LIMIT = 5
AXES_COOLOFF_TIME = timedelta(minutes=10)
AXES_LOCKOUT_PARAMETERS = [["username", "ip_address"]]
AXES_RESET_ON_SUCCESS = True
AXES_RESET_COOL_OFF_ON_FAILURE_DURING_LOCKOUT = False
AXES_LOCKOUT_TEMPLATE = "accounts/locked_out.html"
AXES_DISABLE_ACCESS_LOG = True
SESSION_COOKIE_AGE = 60 * int(os.environ.get("TIPLINE_IDLE_MINUTES", 60))
OIDC = {name: os.environ.get(f"TIPLINE_OIDC_{name}", "") for name in ("ISSUER", "CLIENT_ID", "CLIENT_SECRET")}
LOGIN_URL = "login"
LOGIN_REDIRECT_URL = "home"
LOGOUT_REDIRECT_URL = "login"
SECURE_CSP: dict[str, list[str]] = {
    "default-src": [CSP.SELF],
    "script-src": [CSP.SELF, CSP.WASM_UNSAFE_EVAL],
    "img-src": [CSP.SELF, "blob:", "data:"],
    "worker-src": [CSP.SELF, "blob:"],
    "object-src": [CSP.NONE],
    "base-uri": [CSP.NONE],
    "form-action": [CSP.SELF],
    "frame-ancestors": [CSP.NONE],
}

REST_FRAMEWORK = {
    "DEFAULT_AUTHENTICATION_CLASSES": [
        "annotate.accounts.authentication.TokenAuthentication",
        "rest_framework.authentication.SessionAuthentication",
    ],
    "DEFAULT_PERMISSION_CLASSES": ["rest_framework.permissions.IsAuthenticated"],
    "DEFAULT_PARSER_CLASSES": ["annotate.common.http.JsonParser"],
    "DEFAULT_RENDERER_CLASSES": ["rest_framework.renderers.JSONRenderer"],
    "DEFAULT_CONTENT_NEGOTIATION_CLASS": "annotate.common.http.JsonContentNegotiation",
    "DEFAULT_METADATA_CLASS": None,
    "DEFAULT_SCHEMA_CLASS": "drf_spectacular.openapi.AutoSchema",
    "EXCEPTION_HANDLER": "annotate.common.http.handle_api_exception",
    "URL_FORMAT_OVERRIDE": None,
}
SPECTACULAR_SETTINGS = {
    "TITLE": "Tipline",
    "VERSION": "1",
    "OAS_VERSION": "3.1.0",
    "POSTPROCESSING_HOOKS": ["webapp.openapi.add_error_responses"],
}

BROKER_DIR = DATA_DIR / "broker"
CELERY_BROKER_URL = os.environ.get("REDIS_URL") or "filesystem://"
if urlsplit(CELERY_BROKER_URL).scheme == "rediss":
    # Without these options, Kombu accepts any certificate.
    CELERY_BROKER_USE_SSL = {"ssl_cert_reqs": "required", "ssl_check_hostname": True}
# The prefix separates installations that share a Redis server.
CELERY_BROKER_TRANSPORT_OPTIONS: dict[str, Any] = {
    "global_keyprefix": f"tipline-{compute_fingerprint(PSEUDONYM_KEY)[:12]}:",
    # Requests do not wait for an unavailable Redis: `recover_jobs` resends the message later.
    "max_retries": 0,
    "socket_connect_timeout": 3,
}
if not os.environ.get("REDIS_URL"):
    (BROKER_DIR / "messages").mkdir(parents=True, exist_ok=True)
    CELERY_BROKER_TRANSPORT_OPTIONS = {
        "data_folder_in": str(BROKER_DIR / "messages"),
        "data_folder_out": str(BROKER_DIR / "messages"),
        "control_folder": str(BROKER_DIR / "control"),
        "polling_interval": 0.1,
    }
TASK_MODULES = [
    "annotate.exchange.annotations.tasks",
    "annotate.exchange.exports.tasks",
    "annotate.exchange.privacy.quarantine",
    "annotate.exchange.pacs.transfers",
    "annotate.exchange.imports.tasks",
    "annotate.images.text_check",
    "annotate.learning.evaluation.services",
    "annotate.learning.preannotation.tasks",
    "annotate.learning.training.tasks",
    "annotate.reading.annotation.measurements",
    "annotate.dashboard.services",
    "annotate.studies.scorecards.tasks",
    "annotate.studies.upgrade.audit",
    "annotate.studies.upgrade.findings",
]
CELERY_APP = "webapp.celery.app"
CELERY_BROKER_CONNECTION_MAX_RETRIES = None
# No task is acknowledged late, so this cancels nothing. Unset, Celery warns at each lost connection.
CELERY_WORKER_CANCEL_LONG_RUNNING_TASKS_ON_CONNECTION_LOSS = True
CELERY_ACCEPT_CONTENT = ["json"]
CELERY_TASK_SERIALIZER = "json"
CELERY_TASK_IGNORE_RESULT = True
CELERY_WORKER_ENABLE_REMOTE_CONTROL = False
CELERY_WORKER_HIJACK_ROOT_LOGGER = False
CELERY_WORKER_PREFETCH_MULTIPLIER = 1

# The PACS configuration; see docs/pacs.md.
PACS = {
    name.removeprefix("TIPLINE_PACS_"): value
    for name, value in os.environ.items()
    if name.startswith("TIPLINE_PACS_")
}
# The PLUS servers that the tutor reads; see docs/tutor.md.
PLUS = os.environ.get("TIPLINE_PLUS", "")
TUTOR_PORT = int(os.environ.get("TIPLINE_TUTOR_PORT") or 0)

LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {
        "plain": {
            "class": "webapp.logs.RedactingFormatter",
            "format": "%(asctime)s %(levelname)s %(name)s: %(message)s",
        }
    },
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "plain"}},
    "root": {"handlers": ["stderr"], "level": "WARNING"},
    "loggers": {
        "django": {"level": "ERROR"},
        "axes": {"level": "ERROR"},
        "waitress.queue": {"level": "ERROR"},
        "kombu.connection": {"level": "ERROR"},
    },
}
