import "../tutor/attempts.css";
import { drawAttemptCharts } from "../ui/charts/attempts";

drawAttemptCharts();
