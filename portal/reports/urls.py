from django.urls import path

from portal.reports import canned, views

urlpatterns = [
    path("comments/", canned.comments_page, name="canned-comments"),
    path("comments/<int:pk>/", canned.comments_page, name="canned-comment"),
    path("comments/<int:pk>/remove/", canned.remove_page, name="remove-canned-comment"),
    path("cases/<int:pk>/report/", views.case_report, name="case-report"),
    path("cells/<int:pk>/tile.jpg", views.key_cell, name="key-cell"),
    path("look-backs/", views.look_backs, name="look-backs"),
    path("look-backs/<int:pk>/", views.record_look_back, name="record-look-back"),
]
