/** The practice answer page for recordings, which shows the reader's and the approved intervals. */

import { mountRecordingPlayer } from "../media/recording/mount-player";
import type { AnswerPageData } from "./types";
import "./answer.css";

export function mountRecordingAnswer(pageData: Omit<AnswerPageData, "pitch">): void {
  const showRows = mountRecordingPlayer(
    document.getElementById("film") as HTMLElement,
    pageData.image,
    pageData.protocol,
  );
  const rows = [
    { title: "The answer", colour: "var(--good)", annotations: { shapes: pageData.answer, answers: {} } },
    { title: "Yours", colour: "var(--warn)", annotations: { shapes: pageData.own, answers: {} } },
  ];
  const checkboxes = [...document.querySelectorAll<HTMLInputElement>(".answer h2 input")];
  const updateRows = () => showRows(rows.filter((_, index) => checkboxes[index].checked));
  for (const checkbox of checkboxes) checkbox.addEventListener("change", updateRows);
  updateRows();
}
