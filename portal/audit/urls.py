from django.urls import path

from portal.audit.views import audit_trail

urlpatterns = [path("audit/", audit_trail, name="audit")]
