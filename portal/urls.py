from django.urls import include, path

from portal.server import views

api = [
]

urlpatterns = [
    path("healthz", views.healthz, name="healthz"),
    path("api/v1/", include(api)),
    path("", include("portal.accounts.urls")),
]
