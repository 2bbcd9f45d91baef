import { mountUltrasoundReview } from "../media/ultrasound/mount-review";
import { readPageData } from "../ui/page-data";

mountUltrasoundReview(document.getElementById("review") as HTMLElement, readPageData("setup"));
