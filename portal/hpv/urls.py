from django.urls import path

from portal.hpv import views

urlpatterns = [
    path("hpv/", views.hpv_tests, name="hpv"),
    path("hpv/<int:pk>/ordered/", views.reflex_ordered, name="reflex-ordered"),
]
