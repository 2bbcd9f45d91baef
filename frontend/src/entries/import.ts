import { mountImportPage } from "../upload/import-page";

mountImportPage();
