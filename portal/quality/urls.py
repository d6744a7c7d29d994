from django.urls import path

from portal.quality.history import views as history
from portal.quality.views import queues, report, workload

urlpatterns = [
    path("quality/", report.report, name="quality"),
    path("dashboard/", report.report, name="dashboard"),
    path("dashboard/figures.csv", report.spreadsheet, name="dashboard-csv"),
    path("quality/cases/", report.cases, name="figure-cases"),
    path("quality/report.pdf", report.pdf, name="quality-pdf"),
    path("quality/sign/", report.sign, name="sign-quality"),
    path("quality/signed/<int:pk>.pdf", report.signed_pdf, name="signed-quality-pdf"),
    path("quality/discrepancies/", queues.discrepancies, name="discrepancies"),
    path("quality/discrepancies/<int:pk>/", queues.discrepancy, name="discrepancy"),
    path("quality/biopsies/", history.to_grade, name="biopsies-to-grade"),
    path("quality/biopsies/<int:pk>/", history.grade_wording, name="grade-wording"),
    path("quality/follow-up/", queues.overdue, name="follow-up"),
    path("quality/follow-up/<int:pk>/", queues.follow_up_note, name="follow-up-note"),
    path("quality/recommendations/", queues.recommendations, name="recommendations"),
    path("quality/recommendations/new/", queues.recommendation, name="new-recommendation"),
    path("quality/recommendations/<int:pk>/", queues.recommendation, name="recommendation"),
    path("quality/recommendations/<int:pk>/remove/", queues.remove, name="remove-recommendation"),
    path("quality/workload/", workload.workload, name="workload"),
    path("quality/workload/<int:pk>/", workload.log, name="work-log"),
    path("quality/workload/<int:pk>/limits/", workload.limits, name="limits"),
    path("patients/history/import/", history.import_page, name="import-history"),
    path("patients/<int:pk>/biopsy/", history.add_biopsy, name="add-biopsy"),
    path("patients/history/<int:pk>/grade/", history.grade, name="grade-biopsy"),
    path("patients/history/<int:pk>/remove/", history.remove, name="remove-past-result"),
    path("patients/history/<int:pk>/move/", history.move, name="move-past-result"),
]
