import "../tutor/attempts.css";
