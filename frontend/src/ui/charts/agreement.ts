/** The charts of the agreement page, drawn from data embedded in the page. */

import { BarController, BarElement, CategoryScale, Chart } from "chart.js";
import { getCssColour, makeAxisTitle } from "./defaults";

type AxisTitles = { across: string; up: string };
type ScatterPlot = AxisTitles & { points: [number, number][]; levels: number[] };
type Histogram = AxisTitles & { labels: string[]; counts: number[] };

function drawScatterPlot(canvas: HTMLCanvasElement, plot: ScatterPlot): void {
  const data = plot.points.map(([x, y]) => ({ x, y }));
  const xLimits = [Math.min, Math.max].map((reducer) => reducer(...data.map(({ x }) => x)));
  const referenceLines = plot.levels.map((y, index) => ({
    data: xLimits.map((x) => ({ x, y })),
    showLine: true,
    pointRadius: 0,
    borderWidth: 1.5,
    borderColor: getCssColour("--warn"),
    borderDash: index ? [6, 4] : [],
  }));
  const points = { data, pointRadius: 2.5, borderWidth: 0, backgroundColor: `${getCssColour("--accent")}99` };
  new Chart(canvas, {
    type: "scatter",
    data: { datasets: [...referenceLines, points] },
    options: { scales: { x: makeAxisTitle(plot.across), y: makeAxisTitle(plot.up) } },
  });
}

function drawHistogram(canvas: HTMLCanvasElement, plot: Histogram): void {
  const bars = { data: plot.counts, backgroundColor: getCssColour("--accent"), categoryPercentage: 1 };
  const x = { ...makeAxisTitle(plot.across), grid: { display: false } };
  new Chart(canvas, {
    type: "bar",
    data: { labels: plot.labels, datasets: [bars] },
    options: { scales: { x, y: { ...makeAxisTitle(plot.up), ticks: { precision: 0 } } } },
  });
}

Chart.register(BarController, BarElement, CategoryScale);

export function drawAgreementCharts(): void {
  const plots: (ScatterPlot | Histogram)[] = JSON.parse(
    document.getElementById("plots")?.textContent ?? "[]",
  );
  document.querySelectorAll<HTMLCanvasElement>(".plots canvas").forEach((canvas, index) => {
    const plot = plots[index];
    if ("points" in plot) drawScatterPlot(canvas, plot);
    else drawHistogram(canvas, plot);
  });
}
