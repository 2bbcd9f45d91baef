import { mountRadiographWorkstation } from "../media/radiograph/mount-workstation";
import { readPageData } from "../ui/page-data";

mountRadiographWorkstation(document.getElementById("workstation") as HTMLElement, readPageData("setup"));
