from django.urls import path

from portal.archive import views

urlpatterns = [path("models/archive/", views.archive_page, name="archive")]
