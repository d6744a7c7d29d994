from django.urls import path

from portal.patients import views

urlpatterns = [
    path("patients/", views.patients, name="patients"),
    path("patients/new/", views.edit_patient, name="new-patient"),
    path("patients/duplicates/", views.duplicates, name="duplicate-patients"),
    path("patients/aliases/<int:pk>/undo/", views.undo_merge, name="undo-merge"),
    path("patients/<int:pk>/", views.patient, name="patient"),
    path("patients/<int:pk>/edit/", views.edit_patient, name="edit-patient"),
    path("patients/<int:pk>/merge/", views.choose_duplicate, name="choose-duplicate"),
    path("patients/<int:pk>/merge/<int:other>/", views.merge, name="merge-patients"),
    path("patients/<int:pk>/not/<int:other>/", views.tell_apart, name="tell-patients-apart"),
]
