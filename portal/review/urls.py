from django.urls import path

from portal.cases import tiles
from portal.review import views

urlpatterns = [
    path("cases/<int:pk>/review/", views.review, name="review"),
    path("teach/", views.teach, name="teach"),
    path("settle/", views.settle, name="settle"),
    path("images/<int:pk>/thumbnail.jpg", views.picture, {"draw": tiles.thumbnail}, name="image-thumbnail"),
    path(
        "images/<int:pk>/around/<int:x>/<int:y>.jpg",
        views.picture,
        {"draw": tiles.tile_around},
        name="cell-tile",
    ),
    path(
        "images/<int:pk>/tiles/<int:level>/<int:column>/<int:row>.jpg",
        views.picture,
        {"draw": tiles.viewer_tile},
        name="viewer-tile",
    ),
]
