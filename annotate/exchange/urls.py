"""URL patterns of the exchange app."""

from django.urls import path

from annotate.exchange.annotations import views as annotation_views
from annotate.exchange.exports import views as export_views
from annotate.exchange.imports import api as import_api
from annotate.exchange.imports import views as import_views
from annotate.exchange.pacs import views as pacs_views
from annotate.exchange.privacy import views as privacy_views
from annotate.exchange.uploads import api as upload_api

urlpatterns = [
    path("api/projects/<slug:slug>/uploads/", upload_api.create_upload, name="api-upload-start"),
    path("api/uploads/<int:pk>/", import_api.get_import_report, name="api-upload"),
    path("api/uploads/<int:pk>/files/<int:number>/", upload_api.upload_chunk, name="api-upload-piece"),
    path("api/uploads/<int:pk>/finish/", import_api.complete_upload, name="api-upload-finish"),
    path("api/projects/<slug:slug>/tables/", import_api.import_tables, name="api-tables"),
    path("api/cases/<int:pk>/flag-text/", privacy_views.flag_case_text, name="api-flag-text"),
    path("projects/<slug:slug>/import/", import_views.show_import_page, name="import"),
    path("uploads/<int:pk>/", import_views.show_import_report, name="import-report"),
    path("projects/<slug:slug>/checks/", privacy_views.list_quarantined_images, name="film-checks"),
    path(
        "projects/<slug:slug>/masks/<int:pk>/forget/", privacy_views.delete_scanner_mask, name="forget-mask"
    ),
    path("cases/<int:pk>/text/", privacy_views.review_quarantined_image, name="check-text"),
    path("cases/<int:pk>/text/picture/", privacy_views.get_quarantined_preview, name="held-picture"),
    path("projects/<slug:slug>/patients/", privacy_views.find_patient, name="find-patient"),
    path("cases/<int:pk>/patient/", privacy_views.show_patient_link, name="case-link"),
    path("cases/<int:pk>/erase/", privacy_views.erase_patient, name="erase-patient"),
    path("projects/<slug:slug>/annotations/", annotation_views.upload_annotations, name="annotations"),
    path("annotations/<int:pk>/", annotation_views.map_annotation_labels, name="annotation-labels"),
    path("projects/<slug:slug>/export/", export_views.show_export_page, name="export"),
    path("exports/<int:pk>/", export_views.download_export, name="export-download"),
    path("projects/<slug:slug>/pacs/", pacs_views.show_pacs_page, name="pacs"),
    path("projects/<slug:slug>/pacs/search/", pacs_views.search_studies, name="pacs-search"),
    path("projects/<slug:slug>/pacs/pull/", pacs_views.pull_studies, name="pacs-pull"),
    path("projects/<slug:slug>/pacs/send/", pacs_views.send_reads, name="pacs-send"),
    path("projects/<slug:slug>/pacs/routes/", pacs_views.update_routes, name="pacs-routes"),
]
