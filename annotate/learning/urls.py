from django.urls import include, path

from annotate.learning.evaluation import overlay_views
from annotate.learning.evaluation import views as evaluation_views
from annotate.learning.monitoring import api as monitoring_api
from annotate.learning.monitoring import views as monitoring_views
from annotate.learning.queue import views as queue_views
from annotate.learning.training import api as training_api
from annotate.learning.training import views as training_views

page_patterns = [
    path("queue/", queue_views.show_queue, name="queue"),
    path("queue/preannotate/", queue_views.start_preannotation, name="preannotate"),
    path("models/", training_views.list_versions, name="models"),
    path("models/automatic/", training_views.configure_automatic_retraining, name="automatic-retraining"),
    path("models/<int:number>/", training_views.show_version, name="model"),
    path("models/<int:number>/samples/", training_views.show_training_samples, name="model-samples"),
    path("models/<int:number>/activate/", training_views.submit_activation, name="model-activate"),
    path("models/<int:number>/resume/", training_views.submit_resume, name="model-resume"),
    path("models/<int:number>/weights/", training_views.download_weights, name="model-weights"),
    path("models/<int:number>/card/", training_views.download_model_card, name="model-card"),
    path("scores/", evaluation_views.list_evaluations, name="scorings"),
    path("scores/<int:pk>/", evaluation_views.show_evaluation, name="evaluation"),
    path("scores/<int:pk>/cases/", evaluation_views.download_case_table, name="evaluation-cases"),
    path("scores/films/<int:pk>/", overlay_views.show_result, name="evaluation-film"),
    path("monitoring/", monitoring_views.show_report_agreement, name="monitoring"),
    path("worklist/", monitoring_views.show_worklist, {"omitted": False}, name="worklist"),
    path("omissions/", monitoring_views.show_worklist, {"omitted": True}, name="omissions"),
    path("predictions/<int:pk>/", overlay_views.show_prediction, name="prediction"),
]
api_patterns = [
    path("models/<int:number>/", training_api.get_version_state, name="api-model"),
    path("monitoring/", monitoring_api.get_report_agreement, name="api-monitoring"),
    path("worklist/", monitoring_api.list_worklist_entries, {"omitted": False}, name="api-worklist"),
    path("omissions/", monitoring_api.list_worklist_entries, {"omitted": True}, name="api-omissions"),
]
urlpatterns = [
    path("projects/<slug:slug>/", include(page_patterns)),
    path("api/projects/<slug:slug>/", include(api_patterns)),
    path("api/cases/<int:pk>/sentence/", monitoring_api.get_draft_sentence, name="api-sentence"),
]
