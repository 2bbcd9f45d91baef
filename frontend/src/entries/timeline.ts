import { mountRecordingWorkstation } from "../media/recording/mount-workstation";
import { readPageData } from "../ui/page-data";

mountRecordingWorkstation(document.getElementById("workstation") as HTMLElement, readPageData("setup"));
