from django.urls import path

from portal.bench import views

urlpatterns = [
    path("bench/", views.barcode, name="bench"),
    path("bench/cases/<int:pk>/", views.bench_case, name="bench-case"),
    path("bench/<int:pk>/", views.bench_settings, name="bench-settings"),
    path("bench/<int:pk>/forget-folder/", views.forget_folder, name="forget-folder"),
    path("bench/cytodesk-watch.py", views.watcher_script, name="watcher-script"),
    path("bench/unfiled/", views.unfiled, name="unfiled-pictures"),
    path("bench/unfiled/<int:pk>/", views.settle_picture, name="settle-picture"),
    path("bench/unfiled/<int:pk>.jpg", views.unfiled_preview, name="unfiled-preview"),
    path("account/preferences/", views.preferences, name="preferences"),
]
