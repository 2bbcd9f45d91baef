import { mountRadiographReview } from "../media/radiograph/mount-review";
import { readPageData } from "../ui/page-data";

mountRadiographReview(document.getElementById("review") as HTMLElement, readPageData("setup"));
