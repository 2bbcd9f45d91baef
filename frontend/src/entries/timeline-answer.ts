import { mountRecordingAnswer } from "../practice/recording-answer";
import { readPageData } from "../ui/page-data";

mountRecordingAnswer(readPageData("scene"));
