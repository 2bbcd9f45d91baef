import "../ui/styles/gold-sets.css";
