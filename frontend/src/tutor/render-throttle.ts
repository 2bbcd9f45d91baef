/** Adaptive throttling of rendering, so that a busy machine does not drop recorded frames. */

const MIN_INTERVAL_MS = 25;
const MAX_INTERVAL_MS = 250;
/** One stall drops several frames, but must cause only one back-off. */
const BACKOFF_DEBOUNCE_MS = 300;
const RECOVERY_HALF_LIFE_MS = 5000;

export class RenderThrottle {
  private backoffIntervalMs = MIN_INTERVAL_MS;
  private lastBackoffMs = -Infinity;
  private readonly lastRenderMs = new Map<object, number>();

  constructor(private readonly getTimeMs = () => performance.now()) {}

  /** Double the render interval after a dropped or late frame. */
  backOff(): void {
    if (this.getTimeMs() - this.lastBackoffMs < BACKOFF_DEBOUNCE_MS) return;
    this.backoffIntervalMs = Math.min(2 * this.intervalMs, MAX_INTERVAL_MS);
    this.lastBackoffMs = this.getTimeMs();
  }

  /** Return whether `view` may render now, and if so record that it has. */
  tryAcquire(view: object): boolean {
    const nowMs = this.getTimeMs();
    const lastRenderMs = this.lastRenderMs.get(view) ?? -Infinity;
    const isDue = this.intervalMs === MIN_INTERVAL_MS || nowMs - lastRenderMs >= this.intervalMs;
    if (isDue) this.lastRenderMs.set(view, nowMs);
    return isDue;
  }

  private get intervalMs(): number {
    return Math.max(
      this.backoffIntervalMs * 0.5 ** ((this.getTimeMs() - this.lastBackoffMs) / RECOVERY_HALF_LIFE_MS),
      MIN_INTERVAL_MS,
    );
  }
}
