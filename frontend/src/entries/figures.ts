import "../ui/styles/figures.css";
