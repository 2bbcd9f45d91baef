import "../media/recording/phantom/form.css";
import { PhantomView } from "../media/recording/phantom/view";
import { readPageData } from "../ui/page-data";

const host = document.getElementById("preview");
if (host) new PhantomView(host, readPageData("vessels"));
