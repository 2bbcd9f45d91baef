/** Tool poses, as a recording's frames and the tutor's messages contain them. */

/** A point in phantom coordinates, in millimetres. */
export type Point3D = [x: number, y: number, z: number];

/** Tool poses. A pose is null while its tool is not tracked. */
export interface Poses {
  /** The corners of the ultrasound plane: top left, top right, bottom right and bottom left. */
  image: Point3D[] | null;
  /** The positions of the needle's tip and hub. */
  needle: Point3D[] | null;
}
