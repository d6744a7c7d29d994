from django.urls import path

from portal.review.api import views

urlpatterns = [
    path("cases/<int:pk>/gallery/", views.CaseGallery.as_view(), name="api-gallery"),
    path("cases/<int:pk>/gallery/<slug:row>/", views.CaseGalleryRow.as_view(), name="api-gallery-row"),
    path("cases/<int:pk>/presence/", views.CasePresence.as_view(), name="api-presence"),
    path("images/<int:pk>/cells/", views.ImageCells.as_view(), name="api-image-cells"),
    path("images/<int:pk>/label/", views.ImageLabel.as_view(), name="api-image-label"),
    path("cells/teaching/", views.TeachingQueue.as_view(), name="api-teaching"),
    path("cells/unsettled/", views.Unsettled.as_view(), name="api-unsettled"),
    path("cells/<int:pk>/", views.CellDetail.as_view(), name="api-cell"),
    path("cells/<int:pk>/similar/", views.SimilarCells.as_view(), name="api-cell-similar"),
    path("cells/<int:pk>/measure/", views.MeasureCell.as_view(), name="api-cell-measure"),
    path("cells/<int:pk>/settle/", views.SettleCell.as_view(), name="api-cell-settle"),
    path("reviews/", views.Reviews.as_view(), name="api-reviews"),
    path("reviews/undo/", views.Undo.as_view(), name="api-undo"),
    path("labels/", views.Labels.as_view(), name="api-labels"),
]
