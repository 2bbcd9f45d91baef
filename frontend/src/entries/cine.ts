import { mountUltrasoundWorkstation } from "../media/ultrasound/mount-workstation";
import { readPageData } from "../ui/page-data";

mountUltrasoundWorkstation(document.getElementById("workstation") as HTMLElement, readPageData("setup"));
