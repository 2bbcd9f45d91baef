import { mountImageAnswer } from "../practice/image-answer";
import { readPageData } from "../ui/page-data";

mountImageAnswer(readPageData("scene"));
