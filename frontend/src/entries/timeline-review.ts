import { mountRecordingReview } from "../media/recording/mount-review";
import { readPageData } from "../ui/page-data";

mountRecordingReview(document.getElementById("review") as HTMLElement, readPageData("setup"));
