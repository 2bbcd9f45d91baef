from django.urls import path

from annotate.findings import api, views

urlpatterns = [
    path("cases/<int:pk>/findings/", views.edit_findings, name="findings"),
    path("api/cases/<int:pk>/findings/", api.get_or_update_findings, name="api-findings"),
    path("projects/<slug:slug>/report-reader/", views.configure_report_reader, name="report-reader"),
]
