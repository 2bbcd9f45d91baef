import { mountRedactionPage } from "../upload/redaction-page";

mountRedactionPage();
