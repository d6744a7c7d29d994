from django.urls import path
from rest_framework.routers import SimpleRouter

from portal.reports.api import reports, signout
from portal.reports.steps import ROLES

router = SimpleRouter()
router.register("reports", reports.Reports, basename="api-report")
router.register("look-backs", reports.LookBacks, basename="api-look-back")

urlpatterns = [
    *router.urls,
    path("cases/<int:pk>/sign-out/", signout.Signout.as_view(), name="api-sign-out"),
    path("cases/<int:pk>/draft/", signout.Draft.as_view(), name="api-draft"),
    path("cases/<int:pk>/preview/", signout.Preview.as_view(), name="api-preview"),
    *(
        path(f"cases/<int:pk>/{step}/", signout.TakeStep.as_view(step=step, roles=roles), name=f"api-{step}")
        for step, roles in ROLES.items()
    ),
    path("cases/<int:pk>/opinion-requests/", signout.AskSecondOpinion.as_view(), name="api-ask-opinion"),
    path("opinion-requests/<int:pk>/", signout.WithdrawSecondOpinion.as_view(), name="api-withdraw-opinion"),
]
