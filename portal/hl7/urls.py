from django.urls import path

from portal.hl7 import views

urlpatterns = [
    path("hl7/", views.overview, name="hl7"),
    path("hl7/peers/new/", views.peer, name="new-hl7-peer"),
    path("hl7/peers/<int:pk>/", views.peer, name="hl7-peer"),
    path("hl7/messages/<int:pk>/", views.message, name="hl7-message"),
    path("hl7/messages/<int:pk>/resend/", views.resend, name="resend-hl7-message"),
]
