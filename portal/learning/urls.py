from django.urls import path

from portal.learning import study_views, views

urlpatterns = [
    path("models/", views.models_page, name="models"),
    path("models/refit/", views.start_training, {"kind": "refit"}, name="start-refit"),
    path("models/full-run/", views.start_training, {"kind": "full"}, name="start-full-run"),
    path("models/<int:pk>/roll-back/", views.roll_back, name="roll-back"),
    path("models/analyse-open-cases/", views.analyse_open_cases, name="analyse-open-cases"),
    path("models/runs/<int:pk>/", views.run_page, name="training-run"),
    path("models/runs/<int:pk>/cancel/", views.cancel_training, name="cancel-training"),
    path("models/runs/<int:pk>/promote/", views.promote, name="promote"),
    path("models/new-starter/", views.start_training, {"kind": "starter"}, name="start-from-starter"),
    path("models/validate/", views.start_training, {"kind": "study"}, name="start-study"),
    path("models/studies/<int:pk>/", study_views.study_page, name="study"),
    path("models/studies/<int:pk>/sign/", study_views.sign_study, name="sign-study"),
    path("models/data/", views.data_page, name="training-data"),
    path("models/data/snapshot/", views.take_snapshot, name="take-snapshot"),
    path("models/data/label/", views.add_label, name="add-label"),
    path("models/data/import/", views.import_labels, name="import-labels"),
]
