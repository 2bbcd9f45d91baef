"""Bulk creation of approved cases."""

from django.db.models import OuterRef

from annotate.images.models import Image
from annotate.reading.models import Case, Read, Review


def copy_approved_case(read, count, shapes=None):
    """Create `count` copies of `read`'s case on the same pixels. `shapes(index)` may vary the shapes."""
    first, project = Image.objects.count(), read.case.project
    fields = Image.objects.filter(pk=read.case.image_id).values().get() | {"id": None}
    images = [Image(**fields | {"instance_uid": f"2.25.{10**12 + first + n}"}) for n in range(count)]
    cases = [
        Case(project=project, image=image, state="approved") for image in Image.objects.bulk_create(images)
    ]
    fields = Read.objects.filter(pk=read.pk).values().get() | {"id": None}
    reads = Read.objects.bulk_create(
        Read(**fields | {"case_id": case.pk, "shapes": shapes(number) if shapes else fields["shapes"]})
        for number, case in enumerate(Case.objects.bulk_create(cases))
    )
    reviewer = read.reviews.get().reviewer
    Review.objects.bulk_create(
        Review(
            case_id=copied.case_id,
            read=copied,
            reviewer=reviewer,
            verdict="approved",
            imported=reviewer is None,
        )
        for copied in reads
    )
    project.cases.filter(gold=None).update(gold=Read.objects.filter(case=OuterRef("pk")).values("pk"))
