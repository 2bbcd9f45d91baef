from django.apps import AppConfig


class TutorConfig(AppConfig):
    name = "annotate.tutor"

    def ready(self) -> None:
        from annotate.images.signals import subject_erased
        from annotate.tutor.erasure import erase_attempts

        subject_erased.connect(erase_attempts)
