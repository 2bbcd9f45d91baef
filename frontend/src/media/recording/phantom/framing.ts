import { type Sphere, Vector3 } from "three";
import type { Poses } from "./types";

const MIN_RADIUS_MM = 50;

/** Computes the radius to show: the vessels, plus the nearer tool until a tool has reached them. */
export class CameraFraming {
  /** The distance from the centre of the vessels, in millimetres. */
  radius: number;
  private readonly vesselRadius: number;
  private hasToolArrived = false;

  constructor(private readonly vessels: Sphere) {
    this.vesselRadius = Math.max(vessels.radius, MIN_RADIUS_MM);
    this.radius = this.vesselRadius;
  }

  updateRadius(poses: Poses | null): void {
    const toolDistances = [poses?.image, poses?.needle].flatMap((tool) =>
      tool ? [tool.map((point) => this.vessels.center.distanceTo(new Vector3(...point)))] : [],
    );
    if (!toolDistances.length) return;
    // The flag is never cleared, or the view would zoom out whenever the active tool lost tracking.
    this.hasToolArrived ||= Math.min(...toolDistances.flat()) <= this.vesselRadius;
    this.radius = this.hasToolArrived
      ? this.vesselRadius
      : Math.min(...toolDistances.map((tool) => Math.max(...tool)));
  }
}
