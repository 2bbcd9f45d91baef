from django.urls import include, path

from annotate.studies.agreement import views as agreement_views
from annotate.studies.scorecards import practice_views
from annotate.studies.scorecards import views as scorecard_views
from annotate.studies.upgrade.views import show_findings

urlpatterns = [
    path("projects/<slug:slug>/agreement/", agreement_views.show_agreement, name="agreement"),
    path(
        "projects/<slug:slug>/agreement/figures.csv",
        agreement_views.download_metrics,
        name="agreement-figures",
    ),
    path("projects/<slug:slug>/agreement/pairs.csv", agreement_views.download_pairs, name="agreement-pairs"),
    path("projects/<slug:slug>/quality/", scorecard_views.list_scorecards, name="quality"),
    path("projects/<slug:slug>/quality/checks/", scorecard_views.set_check_rate, name="check-rate"),
    path("projects/<slug:slug>/quality/<int:pk>/", scorecard_views.show_scorecard, name="reader-scorecard"),
    path("projects/<slug:slug>/scorecard/", scorecard_views.show_scorecard, name="scorecard"),
    path("projects/<slug:slug>/practice/", practice_views.show_practice, name="practice"),
    path(
        "projects/<slug:slug>/practice/read/", practice_views.show_practice_workstation, name="practice-read"
    ),
    path(
        "api/projects/<slug:slug>/practice/next/",
        practice_views.claim_practice_case,
        name="api-practice-next",
    ),
    path("practice/<int:pk>/", practice_views.show_practice_answer, name="practice-answer"),
    path("projects/<slug:slug>/upgrade/", show_findings, name="project-upgrade"),
    path("projects/<slug:slug>/gold/", include("annotate.studies.gold_sets.urls")),
]
