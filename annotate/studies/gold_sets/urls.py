from django.urls import path

from annotate.studies.gold_sets import views

urlpatterns = [
    path("", views.list_gold_sets, name="gold-sets"),
    path("draw/", views.create_gold_set, name="gold-draw"),
    path("<int:pk>/", views.show_gold_set, name="gold-set"),
    path("<int:pk>/flow.csv", views.download_flow_table, name="gold-flow"),
    *(
        path(f"<int:pk>/{action}/", views.update_gold_set, {"action": action}, name=f"gold-{action}")
        for action in ("replace", "freeze", "discard")
    ),
]
