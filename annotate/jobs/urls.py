from django.urls import path

from annotate.jobs import views

urlpatterns = [
    path("api/jobs/<int:pk>/", views.get_job_status, name="api-job"),
    path("api/jobs/<int:pk>/cancel/", views.request_job_cancellation, name="api-job-cancel"),
    path("jobs/<int:pk>/", views.show_job_progress, name="job-progress"),
    path("projects/<slug:slug>/jobs/", views.list_jobs, name="jobs"),
]
