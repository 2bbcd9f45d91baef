/** Broadcasts a sign-out to other tabs, so that they remove patient images from the screen. */

const CHANNEL_NAME = "tipline-sign-out";

export function broadcastSignOut(): void {
  new BroadcastChannel(CHANNEL_NAME).postMessage(null);
}

export function onSignOut(listener: () => void): void {
  new BroadcastChannel(CHANNEL_NAME).addEventListener("message", listener);
  // The back-forward cache can restore a page without a request to the server.
  addEventListener("pageshow", (event) => {
    if (!event.persisted) return;
    listener();
    location.reload();
  });
}
