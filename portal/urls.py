from django.urls import include, path

from portal.server import views

handler404 = views.not_found
handler400 = views.bad_request
handler500 = views.server_error

API = (
    *("api.urls", "administration.api", "accessioning.api", "intake.api", "intake.uploads_api"),
    *("patients.api", "erasure.api"),
    *(
        "accessioning.refused_api",
        "administration.audit_api",
        "reports.api.urls",
        "quality.api",
        "quality.history.api",
    ),
    *("worklist.api", "review.api.urls", "learning.api", "learning.study_api", "archive.api", "status.api"),
    "bench.api",
)
PAGES = (
    *("patients", "oidc", "erasure", "hl7", "hpv"),
    *("accounts", "administration", "accessioning", "intake", "worklist"),
    *("review", "reports", "quality", "learning", "archive", "status"),
    *("bench", "manual"),
)

urlpatterns = [
    path("healthz", views.healthz, name="healthz"),
    *(path("api/v1/", include(f"portal.{name}")) for name in API),
    *(path("", include(f"portal.{name}.urls")) for name in PAGES),
]
