import { mountTutor } from "../tutor/mount";
import { readPageData } from "../ui/page-data";

mountTutor(document.getElementById("tutor") as HTMLElement, readPageData("setup"));
