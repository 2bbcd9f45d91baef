import "../ui/styles/cases.css";

const selectAllCheckbox = document.querySelector<HTMLInputElement>("#select-all");
selectAllCheckbox?.addEventListener("change", () => {
  for (const checkbox of document.querySelectorAll<HTMLInputElement>("input[name=case]")) {
    checkbox.checked = selectAllCheckbox.checked;
  }
});
