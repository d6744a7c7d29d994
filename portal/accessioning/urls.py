from django.urls import path

from portal.accessioning import refused_api, views

urlpatterns = [
    path("cases/new/", views.new_case, name="new-case"),
    path("cases/import/", views.import_cases, name="import-cases"),
    path("cases/<int:pk>/", views.case, name="case"),
    path("cases/<int:pk>/edit/", views.edit_case, name="edit-case"),
    path("cases/<int:pk>/confirm-patient/", views.confirm_patient, name="confirm-patient"),
    path("cases/<int:pk>/cancel/", views.cancel, name="cancel-case"),
    path("cases/<int:pk>/reinstate/", views.reinstate, name="reinstate-case"),
    path("cases/<int:pk>/move/", views.move, name="move-case"),
    path("refused-files/<int:pk>/dismiss/", refused_api.dismiss_page, name="dismiss-refused-file"),
]
