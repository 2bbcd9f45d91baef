/** The entry that every standard page loads: shared styles and htmx. */

import htmx from "htmx.org";
import { getCsrfToken } from "../api/client";
import { broadcastSignOut } from "../ui/sign-out";
import "../ui/styles/base.css";

// The content security policy forbids inline styles. `noSwap` makes a failed poll leave the page unchanged
// and continue.
Object.assign(htmx.config, { includeIndicatorCSS: false, noSwap: [204, 304, "4xx", "5xx"] });

document.addEventListener("htmx:config:request", (event) => {
  event.detail.ctx.request.headers["X-CSRFToken"] = getCsrfToken();
});

// Only an expired session causes a redirect. Reloading sends the whole page to sign-in, which returns to this
// URL.
document.addEventListener("htmx:before:response", (event) => {
  const { response } = event.detail.ctx;
  if (!response?.raw.redirected) return;
  event.preventDefault();
  location.reload();
});

document.addEventListener("htmx:finally:request", (event) => {
  const staleNotice = document.getElementById("stale");
  if (staleNotice) staleNotice.hidden = Boolean(event.detail.ctx.response?.raw.ok);
});

document.getElementById("sign-out")?.addEventListener("submit", broadcastSignOut);
