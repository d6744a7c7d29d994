from django.urls import path

from portal.manual import views

urlpatterns = [
    path("help/", views.start, name="help"),
    path("help/<path:path>", views.help_page, name="help-page"),
]
