from django.urls import path, re_path

from annotate.images.delivery.radiographs import RENDITIONS
from annotate.reading.annotation import api, clip_api, views
from annotate.reading.review import api as review_api
from annotate.reading.review import views as review_views

urlpatterns = [
    path("projects/<slug:slug>/read/", views.show_workstation, name="read"),
    path("api/projects/", api.list_projects, name="api-projects"),
    path("api/projects/<slug:slug>/", api.get_project_detail, name="api-project"),
    path("api/projects/<slug:slug>/next/", api.claim_next_case, name="api-next"),
    path("api/reads/<int:pk>/", api.get_or_save_read, name="api-read"),
    path("api/reads/<int:pk>/submit/", api.submit_read, name="api-submit"),
    path("api/reads/<int:pk>/suggestion/", api.get_suggestion, name="api-suggestion"),
    path("api/reads/<int:pk>/skip/", api.skip_read, name="api-skip"),
    path("api/reads/<int:pk>/revise/", api.revise_read, name="api-revise"),
    path("api/reads/<int:pk>/approve/", review_api.submit_approval, name="api-approve"),
    path("api/reads/<int:pk>/return/", review_api.submit_return, name="api-return"),
    path("api/cases/<int:pk>/exclude/", review_api.submit_exclusion, name="api-exclude"),
    path("projects/<slug:slug>/review/", review_views.show_review_screen, name="review"),
    path("api/projects/<slug:slug>/review/next/", review_api.claim_next_case, name="api-review-next"),
    path("api/reads/<int:pk>/correct/", review_api.create_correction, name="api-correct"),
    path("api/cases/<int:pk>/review/", review_api.get_case_detail, name="api-review-case"),
    path("api/cases/<int:pk>/consensus/", review_api.create_consensus, name="api-consensus"),
    path("api/cases/<int:pk>/withdraw/", review_api.submit_withdrawal, name="api-withdraw"),
    path("api/cases/<int:pk>/requeue/", review_api.submit_requeue, name="api-requeue"),
    path("api/cases/<int:pk>/add-reader/", review_api.request_reader, name="api-add-reader"),
    path("api/cases/<int:pk>/calibrate/", api.calibrate_case, name="api-calibrate"),
    path("api/cases/<int:pk>/orientation/", api.set_orientation, name="api-orientation"),
    path("api/cases/<int:pk>/frames/", clip_api.get_frames, name="api-case-frames"),
    path("api/cases/<int:pk>/strip/", clip_api.get_m_mode, name="api-case-strip"),
    path("api/reads/<int:pk>/follow/", clip_api.track_read, name="api-follow"),
    path("api/cases/<int:pk>/probability/", api.get_probability_map, name="api-case-probability"),
    re_path(
        rf"^api/cases/(?P<pk>\d{{1,18}})/(?P<kind>{'|'.join(RENDITIONS)})/$",
        api.get_case_image,
        name="api-case-image",
    ),
]
