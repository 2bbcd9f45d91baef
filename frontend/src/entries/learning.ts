import { drawLearningCharts } from "../ui/charts/learning";

drawLearningCharts();
