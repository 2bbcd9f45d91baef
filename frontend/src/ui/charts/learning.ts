/** Training curves, which are polled during a run, and the charts of the monitoring page. */

import { CategoryScale, Chart, Legend, LineController } from "chart.js";
import { requestJson } from "../../api/client";
import type { AgreementPeriod, VersionState } from "../../api/schema";
import { getCssColour, makeAxisTitle } from "./defaults";
import "../styles/learning.css";

type Points = [number, number][];

const POLL_MS = 2000;
const toChartData = (points: Points) => points.map(([x, y]) => ({ x, y }));
const makeLineStyle = (colourProperty: string) => ({
  borderColor: getCssColour(colourProperty),
  backgroundColor: getCssColour(colourProperty),
  borderWidth: 1.5,
});
const NO_LEGEND = { legend: { display: false } };

function drawTrainingCurves(container: HTMLElement): void {
  const charts = [...container.querySelectorAll("canvas")].map((canvas, index) => {
    const line = {
      data: toChartData([]),
      showLine: true,
      pointRadius: index ? 3 : 1,
      ...makeLineStyle("--accent"),
    };
    const y = { ...makeAxisTitle(index ? "Mean largest difference, mm" : "Loss"), beginAtZero: true };
    const options = { plugins: NO_LEGEND, scales: { x: { ...makeAxisTitle("Step"), min: 0 }, y } };
    return new Chart(canvas, { type: "scatter", data: { datasets: [line] }, options });
  });
  async function updateCharts(): Promise<void> {
    // Errors are ignored: the job's progress bar reports an outage, and the next poll retries.
    const version = await requestJson<VersionState>("GET", container.dataset.url ?? "").catch(() => null);
    for (const [index, points] of version ? [version.curve, version.sample_curve].entries() : []) {
      const chart = charts[index];
      chart.data.datasets[0].data = toChartData(points);
      Object.assign(chart.options.scales?.x ?? {}, { suggestedMax: version?.steps });
      (container.children[index] as HTMLElement).hidden = index > 0 && !points.length;
      chart.update();
    }
    if ("live" in container.dataset) setTimeout(updateCharts, POLL_MS);
  }
  void updateCharts();
}

function drawScatterPlot(canvas: HTMLCanvasElement, points: Points): void {
  const axisLimits = [Math.min, Math.max].map(
    (reducer, index) => reducer(...points.flat()) + (index ? 5 : -5),
  );
  const identityLine = {
    data: axisLimits.map((x) => ({ x, y: x })),
    showLine: true,
    pointRadius: 0,
    ...makeLineStyle("--muted"),
  };
  const samples = {
    data: toChartData(points),
    pointRadius: 3,
    backgroundColor: `${getCssColour("--accent")}cc`,
  };
  const options = {
    plugins: NO_LEGEND,
    scales: { x: makeAxisTitle("Report, mm"), y: makeAxisTitle("Model, mm") },
  };
  new Chart(canvas, { type: "scatter", data: { datasets: [identityLine, samples] }, options });
}

function drawTrend(canvas: HTMLCanvasElement, periods: AgreementPeriod[]): void {
  const percentages = periods.map(({ presence_agreement: fraction }) => fraction && 100 * fraction);
  const differencesMm = periods.map((period) => period.mean_difference_mm);
  const hasDistances = differencesMm.some((value) => value !== null);
  const presence = { label: "Agree on presence, %", data: percentages, ...makeLineStyle("--accent") };
  const distance = {
    label: "Mean difference, mm",
    data: differencesMm,
    yAxisID: "mm",
    borderDash: [6, 4],
    ...makeLineStyle("--warn"),
  };
  new Chart(canvas, {
    type: "line",
    data: {
      labels: periods.map((period) => period.start),
      datasets: hasDistances ? [presence, distance] : [presence],
    },
    options: {
      scales: {
        x: { offset: true },
        y: { ...makeAxisTitle("%"), min: 0, max: 100 },
        mm: {
          ...makeAxisTitle("mm"),
          display: hasDistances,
          position: "right",
          min: 0,
          grid: { display: false },
        },
      },
    },
  });
}

Chart.register(CategoryScale, Legend, LineController);

export function drawLearningCharts(): void {
  const curves = document.getElementById("curves");
  if (curves) drawTrainingCurves(curves);

  const agreement = document.getElementById("agreement")?.textContent;
  if (agreement) {
    const { points, periods }: { points: Points; periods: AgreementPeriod[] } = JSON.parse(agreement);
    if (points.length) drawScatterPlot(document.getElementById("scatter") as HTMLCanvasElement, points);
    drawTrend(document.getElementById("over-time") as HTMLCanvasElement, periods);
  }
}
