/** Chart.js registration for scatter and line plots, with defaults in the site's colours. */

import { Chart, LinearScale, LineElement, PointElement, ScatterController, Tooltip } from "chart.js";
import "../styles/figures.css";

export const getCssColour = (name: string) =>
  getComputedStyle(document.documentElement).getPropertyValue(name);
export const makeAxisTitle = (text: string) => ({ title: { display: true, text } });

Chart.register(LinearScale, LineElement, PointElement, ScatterController, Tooltip);
Object.assign(Chart.defaults, {
  animation: false,
  maintainAspectRatio: false,
  color: getCssColour("--muted"),
  borderColor: getCssColour("--line"),
});
