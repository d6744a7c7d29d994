from django.urls import include, path

from portal.intake.refused_api import dismiss_page
from portal.server import views

handler404 = views.not_found
handler400 = views.bad_request
handler500 = views.server_error

api = [
    path("", include("portal.api.urls")),
    path("", include("portal.accounts.api")),
    path("", include("portal.cases.api")),
    path("", include("portal.intake.api")),
    path("", include("portal.intake.uploads_api")),
    path("", include("portal.intake.refused_api")),
    path("", include("portal.audit.api")),
    path("", include("portal.reports.api.urls")),
    path("", include("portal.dashboard.api")),
    path("", include("portal.worklist.api")),
    path("", include("portal.review.api.urls")),
    path("", include("portal.learning.api")),
    path("", include("portal.status.api")),
]

urlpatterns = [
    path("healthz", views.healthz, name="healthz"),
    path("api/v1/", include(api)),
    path("", include("portal.accounts.urls")),
    path("", include("portal.cases.urls")),
    path("", include("portal.intake.urls")),
    path("refused-files/<int:pk>/dismiss/", dismiss_page, name="dismiss-refused-file"),
    path("", include("portal.audit.urls")),
    path("", include("portal.worklist.urls")),
    path("", include("portal.review.urls")),
    path("", include("portal.reports.urls")),
    path("", include("portal.dashboard.urls")),
    path("", include("portal.learning.urls")),
    path("", include("portal.status.urls")),
]
