from django.urls import path

from portal.oidc import views

urlpatterns = [
    path("login/hospital/", views.start, name="hospital-login"),
    path("login/hospital/callback/", views.callback, name="hospital-callback"),
    path("password/hospital/", views.link, name="link-hospital-login"),
]
