/** The charts of one trainee's metrics across attempts. */

import { Chart } from "chart.js";
import { getCssColour, makeAxisTitle } from "./defaults";

export function drawAttemptCharts(): void {
  const attempts: Record<string, number | null>[] = JSON.parse(
    document.getElementById("progress")?.textContent ?? "[]",
  );
  const accent = getCssColour("--accent");

  for (const canvas of document.querySelectorAll<HTMLCanvasElement>("canvas[data-figure]")) {
    const { figure: metric = "", title = "" } = canvas.dataset;
    const data = attempts.flatMap(({ [metric]: y }, index) => (y === null ? [] : [{ x: index + 1, y }]));
    if (!data.length) {
      canvas.parentElement?.remove();
      continue;
    }
    const line = { data, showLine: true, clip: 8, borderColor: accent, backgroundColor: accent };
    const x = { ...makeAxisTitle("Attempt"), min: 1, max: attempts.length, ticks: { precision: 0 } };
    const scales = { x, y: { ...makeAxisTitle(title), beginAtZero: true } };
    new Chart(canvas, { type: "scatter", data: { datasets: [line] }, options: { scales } });
  }
}
