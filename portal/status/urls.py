from django.urls import path

from portal.status.views import status_page

urlpatterns = [path("status/", status_page, name="status")]
