from django.urls import path

from annotate.dashboard.views import audit, cases, home, members, phantom, projects

urlpatterns = [
    path("", home.show_home, name="home"),
    path("projects/<slug:slug>/", home.show_overview, name="project"),
    path("new-project/", projects.add_project, name="new-project"),
    path("projects/<slug:slug>/settings/", projects.edit_settings, name="project-settings"),
    path("projects/<slug:slug>/questions/", projects.edit_questions, name="project-questions"),
    path("projects/<slug:slug>/phantom/", phantom.edit_phantom, name="phantom"),
    path("projects/<slug:slug>/people/", members.list_members, name="people"),
    path("projects/<slug:slug>/people/<int:pk>/", members.update_member, name="member"),
    path("projects/<slug:slug>/invitations/<int:pk>/", members.withdraw_invitation, name="invitation"),
    path("accounts/join/<str:secret>/", members.join_project, name="join"),
    path("projects/<slug:slug>/cases/", cases.show_cases, name="cases"),
    path("projects/<slug:slug>/cases/change/", cases.update_cases, name="change-cases"),
    path("api/projects/<slug:slug>/cases/", cases.list_cases, name="api-cases"),
    path("projects/<slug:slug>/audit/", audit.show_audit_log, name="audit"),
    path("projects/<slug:slug>/audit.csv", audit.download_audit_log, name="audit-download"),
]
