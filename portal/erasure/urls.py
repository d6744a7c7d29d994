from django.urls import path

from portal.erasure import views

urlpatterns = [
    path("patients/<int:pk>/erase/", views.erase, name="erase-patient"),
    path("erasures/", views.erasures, name="erasures"),
    path("erasures/<int:pk>/", views.erasure, name="erasure"),
]
