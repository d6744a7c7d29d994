from django.urls import path

from portal.intake import views

urlpatterns = [
    path("images/stuck/", views.stuck, name="stuck-images"),
    path("images/<int:pk>/release/", views.release, name="release-image"),
    path("images/<int:pk>/retry/", views.retry, name="retry-image"),
    path("images/<int:pk>/move/", views.move, name="move-image"),
    path("images/<int:pk>/set-aside/", views.set_aside, name="set-image-aside"),
    path("images/aside/", views.images_aside, name="images-aside"),
    path("images/<int:pk>/bring-back/", views.bring_back, name="bring-image-back"),
]
