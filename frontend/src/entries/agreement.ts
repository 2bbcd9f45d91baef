import { drawAgreementCharts } from "../ui/charts/agreement";

drawAgreementCharts();
