/** Access to the data that a template embeds with Django's `json_script` filter. */

/** Parse the JSON in the element with the ID `elementId`. Throws if the element is missing. */
export function readPageData<T>(elementId: string): T {
  return JSON.parse(document.getElementById(elementId)?.textContent ?? "");
}
