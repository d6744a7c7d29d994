from django.urls import path

from portal.worklist import assigning, views

urlpatterns = [
    path("", views.worklist, name="worklist"),
    path("cases/assign/", assigning.assign, name="assign-cases"),
    path("next/", views.open_next, name="next-case"),
    path("cases/<int:pk>/next/", views.after_signout, name="after-signout"),
    path("demo/", views.demo, name="load-demo"),
    path("upload/", views.upload, name="upload"),
    path("cases/<int:pk>/upload/", views.upload, name="case-upload"),
]
