from django.urls import path

from annotate.tutor import views

urlpatterns = [
    path("projects/<slug:slug>/tutor/", views.show_live_tutor, name="tutor"),
    path("projects/<slug:slug>/attempts/", views.list_attempts, name="attempts"),
    path("projects/<slug:slug>/attempts/<int:pk>/", views.show_attempt, name="attempt"),
    path("projects/<slug:slug>/attempts/<int:pk>/ruling/", views.submit_step_override, name="attempt-ruling"),
    path("api/projects/<slug:slug>/tutor/ticket/", views.create_ticket, name="api-tutor-ticket"),
]
