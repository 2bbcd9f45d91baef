/**
 * Incremental Dijkstra search over (cell, heading) states. Turns have a cost, so a path continues straight
 * across a rib or a lead. The search expands only until it reaches the requested cell.
 */

import { clamp, type Point } from "../../geometry/points";
import { CELL_SIZE_PX, HEADINGS, type RidgeMap } from "./ridges";

/** Costs are scaled to integers, so that a circular bucket queue can replace a heap. */
const COST_SCALE = 150;
const TURN_COST = 0.7 * COST_SCALE;
/** Must exceed the maximum cost of one step. */
const BUCKET_COUNT = 512;
const UNREACHED = 0x7fffffff;
const NONE = -1;
const HEADING_DX = Int32Array.from(HEADINGS, ([x]) => x);
const HEADING_DY = Int32Array.from(HEADINGS, ([, y]) => y);
const STEP_LENGTHS = Float32Array.from(HEADINGS, ([x, y]) => Math.hypot(x, y) * COST_SCALE);

export class ShortestPathSearch {
  /** `pathCosts` and `previousHeadings` are indexed by state, `cell * 16 + heading`. */
  private readonly pathCosts: Int32Array;
  private readonly previousHeadings: Int8Array;
  /** For each cell, the state in which it was first reached. */
  private readonly firstStates: Int32Array;
  private readonly buckets: number[][] = Array.from({ length: BUCKET_COUNT }, () => []);
  private currentCost = 0;
  private queuedCount = 0;

  constructor(
    private readonly ridges: RidgeMap,
    readonly from: Point,
  ) {
    const cellCount = ridges.grid.rows * ridges.grid.columns;
    this.pathCosts = new Int32Array(cellCount * 16).fill(UNREACHED);
    this.previousHeadings = new Int8Array(cellCount * 16).fill(NONE);
    this.firstStates = new Int32Array(cellCount).fill(NONE);
    for (let heading = 0; heading < 16; heading++) {
      this.relaxState(this.getCellIndex(from) * 16 + heading, 0, NONE);
    }
  }

  /** Return the cheapest path to `to` in working pixels: cell centres between the exact end points. */
  findPathTo(to: Point): Point[] {
    const goalCell = this.getCellIndex(to);
    while (this.firstStates[goalCell] === NONE && this.queuedCount) this.processBucket();
    const { columns } = this.ridges.grid;
    const path: Point[] = [];
    for (let state = this.firstStates[goalCell]; state !== NONE && this.previousHeadings[state] !== NONE;) {
      const cell = (state >> 4) - HEADING_DY[state & 15] * columns - HEADING_DX[state & 15];
      path.push([
        ((cell % columns) + 0.5) * CELL_SIZE_PX - 0.5,
        (Math.floor(cell / columns) + 0.5) * CELL_SIZE_PX - 0.5,
      ]);
      state = cell * 16 + this.previousHeadings[state];
    }
    return [this.from, ...path.slice(0, -1).reverse(), to];
  }

  private processBucket(): void {
    const { costs, costFactors, grid } = this.ridges;
    const { currentCost, pathCosts, firstStates } = this;
    const { rows, columns } = grid;
    const bucket = this.buckets[currentCost % BUCKET_COUNT];
    for (let index = 0; index < bucket.length; index++) {
      const state = bucket[index];
      if (pathCosts[state] !== currentCost) continue;
      const cell = state >> 4;
      if (firstStates[cell] === NONE) firstStates[cell] = state;
      const y = (cell / columns) | 0;
      const x = cell - y * columns;
      for (let headingChange = -1; headingChange <= 1; headingChange++) {
        const heading = (state + headingChange) & 15;
        const nextX = x + HEADING_DX[heading];
        const nextY = y + HEADING_DY[heading];
        if (nextX < 0 || nextY < 0 || nextX >= columns || nextY >= rows) continue;
        const nextCell = nextY * columns + nextX;
        const cost =
          (costs[cell * 8 + (heading & 7)] + costs[nextCell * 8 + (heading & 7)]) *
          0.5 *
          STEP_LENGTHS[heading];
        this.relaxState(
          nextCell * 16 + heading,
          currentCost + 1 + (((cost + (headingChange ? TURN_COST : 0)) * costFactors[nextCell]) | 0),
          state & 15,
        );
      }
    }
    this.queuedCount -= bucket.length;
    bucket.length = 0;
    this.currentCost++;
  }

  private relaxState(state: number, pathCost: number, previousHeading: number): void {
    if (pathCost >= this.pathCosts[state]) return;
    this.pathCosts[state] = pathCost;
    this.previousHeadings[state] = previousHeading;
    this.buckets[pathCost % BUCKET_COUNT].push(state);
    this.queuedCount++;
  }

  private getCellIndex([x, y]: Point): number {
    const { rows, columns } = this.ridges.grid;
    const toGridIndex = (value: number, count: number) =>
      clamp(Math.floor((value + 0.5) / CELL_SIZE_PX), 0, count - 1);
    return toGridIndex(y, rows) * columns + toGridIndex(x, columns);
  }
}
