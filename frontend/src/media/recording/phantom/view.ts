/** A 3D view of the phantom's vessels, the ultrasound plane and the needle, rendered on demand. */

import {
  AmbientLight,
  Box3,
  BufferAttribute,
  BufferGeometry,
  CurvePath,
  CylinderGeometry,
  DirectionalLight,
  DoubleSide,
  Group,
  LineBasicMaterial,
  LineCurve3,
  LineLoop,
  Mesh,
  MeshBasicMaterial,
  MeshLambertMaterial,
  PerspectiveCamera,
  Scene,
  Sphere,
  SphereGeometry,
  Spherical,
  TubeGeometry,
  Vector3,
  WebGLRenderer,
} from "three";
import type { Vessel } from "../../../api/schema";
import { clamp } from "../../../geometry/points";
import { CameraFraming } from "./framing";
import type { Point3D, Poses } from "./types";
import "./phantom.css";

const COLOURS = { vein: "#4d9dff", artery: "#ff5c5c", image: "#e3e8ec", needle: "#ffd43b" };
const NO_WEBGL_MESSAGE =
  "This browser cannot draw in 3D, as WebGL is off or missing. Everything else works without it.";
const ORBIT_STEPS: Record<string, [azimuthDelta: number, polarDelta: number]> = {
  ArrowLeft: [0.2, 0],
  ArrowRight: [-0.2, 0],
  ArrowUp: [0, -0.15],
  ArrowDown: [0, 0.15],
};
/** The camera distance, in radii, at which a sphere fills the view. */
const CAMERA_DISTANCE_FACTOR = 3.4;
const UP = new Vector3(0, 1, 0);

const toVector = (point: Point3D) => new Vector3(...point);

function createVesselMesh({ kind, radius_mm, centre_line }: Vessel): Mesh {
  const path = new CurvePath<Vector3>();
  for (const [index, end] of centre_line.slice(1).entries()) {
    const from = toVector(centre_line[index]);
    const to = toVector(end);
    if (!from.equals(to)) path.add(new LineCurve3(from, to));
  }
  // Translucent, so that the needle tip is visible inside the vessel.
  const materialOptions = {
    color: COLOURS[kind],
    transparent: true,
    opacity: 0.6,
    depthWrite: false,
    side: DoubleSide,
  };
  const segmentCount = clamp(4 * path.curves.length, 1, 120);
  return new Mesh(
    new TubeGeometry(path, segmentCount, radius_mm, 16),
    new MeshLambertMaterial(materialOptions),
  );
}

function createRenderer(host: HTMLElement): WebGLRenderer | null {
  const canvas = document.createElement("canvas");
  // Antialiasing is too slow if WebGL is rendered in software.
  const context =
    canvas.getContext("webgl2", { alpha: false, antialias: true, failIfMajorPerformanceCaveat: true }) ??
    canvas.getContext("webgl2", { alpha: false, antialias: false });
  if (context) return new WebGLRenderer({ canvas: host.appendChild(canvas), context });
  host.appendChild(document.createElement("p")).textContent = NO_WEBGL_MESSAGE;
  return null;
}

/** A view that fills `host`. Dragging and the arrow keys orbit; the wheel, + and - zoom. */
export class PhantomView {
  private readonly renderer: WebGLRenderer | null;
  private readonly scene = new Scene();
  private readonly camera = new PerspectiveCamera(35, 1, 1, 20_000);
  /** Transforms phantom coordinates so that the vessels are centred on the origin and the skin faces up. */
  private readonly world = new Group();
  private readonly vessels = new Group();
  private readonly planeCorners = new BufferAttribute(new Float32Array(12), 3);
  private readonly imagePlane = new Group();
  private readonly needle = new Group();
  private readonly orbit: Spherical;
  private readonly framing: CameraFraming;
  private readonly extent: Sphere;
  private readonly resizeObserver = new ResizeObserver(() => this.requestRender());
  private readonly abortController = new AbortController();
  private isUpAligned = false;
  private animationFrameId = 0;

  constructor(
    readonly host: HTMLElement,
    vessels: Vessel[],
  ) {
    host.classList.add("phantom-view");
    this.renderer = createRenderer(host);
    this.vessels.add(...vessels.map(createVesselMesh));
    const points = vessels.flatMap(({ centre_line }) => centre_line.map(toVector));
    this.extent = new Box3().setFromPoints(points).getBoundingSphere(new Sphere());
    this.framing = new CameraFraming(this.extent);
    this.orbit = new Spherical(CAMERA_DISTANCE_FACTOR * this.framing.radius, 1.15, 0.7);
    this.addTools();
    const light = new DirectionalLight("#fff", 1.6);
    light.position.set(0.5, 1, 1);
    this.scene.add(
      this.world.add(this.vessels, this.imagePlane, this.needle),
      new AmbientLight("#fff", 1.5),
      light,
    );
    this.alignUpAxis(new Vector3(0, 0, 1));
    this.setPoses(null);
    this.setVesselsVisible(true);
    if (this.renderer) this.addInputListeners(this.renderer.domElement);
  }

  setPoses(poses: Poses | null): void {
    const image = poses?.image;
    const needle = poses?.needle;
    this.imagePlane.visible = Boolean(image);
    this.needle.visible = Boolean(needle);
    if (image) {
      this.planeCorners.set(image.flat()).needsUpdate = true;
      // The phantom's sensor has an arbitrary orientation, but a nearby probe points into the skin.
      if (!this.isUpAligned && this.isOverVessels(image)) {
        this.alignUpAxis(toVector(image[0]).sub(toVector(image[3])).normalize());
        this.isUpAligned = true;
      }
    }
    if (needle) {
      const shaft = toVector(needle[1]).sub(toVector(needle[0]));
      this.needle.position.set(...needle[0]);
      this.needle.children[0].scale.y = shaft.length();
      this.needle.quaternion.setFromUnitVectors(UP, shaft.normalize());
    }
    const previousRadius = this.framing.radius;
    this.framing.updateRadius(poses);
    this.orbit.radius *= this.framing.radius / previousRadius;
    this.host.dataset.tools = [image && "probe", needle && "needle"].filter(Boolean).join(" ");
    this.requestRender();
  }

  setVesselsVisible(isVisible: boolean): void {
    this.vessels.visible = isVisible;
    this.host.dataset.vessels = isVisible ? "shown" : "hidden";
    this.requestRender();
  }

  dispose(): void {
    this.abortController.abort();
    this.resizeObserver.disconnect();
    cancelAnimationFrame(this.animationFrameId);
    this.renderer?.dispose();
    this.renderer?.forceContextLoss();
    this.host.replaceChildren();
  }

  private isOverVessels(image: Point3D[]): boolean {
    const centre = toVector(image[0]).lerp(toVector(image[2]), 0.5);
    const halfDiagonal = toVector(image[0]).distanceTo(centre);
    return (
      new Box3().setFromObject(this.vessels).distanceToPoint(this.world.localToWorld(centre)) <
      halfDiagonal / 3
    );
  }

  private addTools(): void {
    const plane = new BufferGeometry()
      .setAttribute("position", this.planeCorners)
      .setIndex([0, 1, 2, 0, 2, 3]);
    const materialOptions = {
      color: COLOURS.image,
      transparent: true,
      opacity: 0.25,
      depthWrite: false,
      side: DoubleSide,
    };
    const edge = new BufferGeometry().setAttribute("position", this.planeCorners);
    this.imagePlane.add(
      new Mesh(plane, new MeshBasicMaterial(materialOptions)),
      new LineLoop(edge, new LineBasicMaterial({ color: COLOURS.image })),
    );
    for (const child of this.imagePlane.children) child.frustumCulled = false;
    const needleMaterial = new MeshBasicMaterial({ color: COLOURS.needle });
    const shaft = new CylinderGeometry(0.6, 0.6, 1, 8).translate(0, 0.5, 0);
    this.needle.add(
      new Mesh(shaft, needleMaterial),
      new Mesh(new SphereGeometry(1.3, 10, 8), needleMaterial),
    );
  }

  private alignUpAxis(up: Vector3): void {
    this.world.quaternion.setFromUnitVectors(up, UP);
    this.world.position.copy(this.extent.center).applyQuaternion(this.world.quaternion).negate();
    this.world.updateMatrixWorld();
  }

  private addInputListeners(canvas: HTMLCanvasElement): void {
    Object.assign(canvas, { tabIndex: 0, role: "img" });
    canvas.ariaLabel = "The vessels, the ultrasound's plane and the needle in 3D. The arrow keys turn it.";
    const addListener = <Type extends keyof HTMLElementEventMap>(
      type: Type,
      listener: (event: HTMLElementEventMap[Type]) => void,
    ) => canvas.addEventListener(type, listener, { signal: this.abortController.signal, passive: false });
    addListener("pointerdown", (event) => canvas.setPointerCapture(event.pointerId));
    // Dragging must not move the focus, or the page's shortcuts would stop working.
    addListener("mousedown", (event) => event.preventDefault());
    addListener("pointermove", ({ pointerId, movementX, movementY }) => {
      if (canvas.hasPointerCapture(pointerId)) this.orbitCamera(-movementX / 120, -movementY / 120);
    });
    addListener("wheel", (event) => {
      event.preventDefault();
      this.orbitCamera(0, 0, 1.15 ** Math.sign(event.deltaY));
    });
    addListener("keydown", (event) => {
      const zoom = { "+": 0.85, "=": 0.85, "-": 1.15 }[event.key];
      if (!zoom && !ORBIT_STEPS[event.key]) return;
      event.preventDefault();
      event.stopPropagation();
      this.orbitCamera(...(ORBIT_STEPS[event.key] ?? [0, 0]), zoom);
    });
    canvas.addEventListener("webglcontextrestored", () => this.requestRender(), {
      signal: this.abortController.signal,
    });
    this.resizeObserver.observe(this.host);
  }

  private orbitCamera(azimuthDelta: number, polarDelta: number, zoom = 1): void {
    const { radius, phi, theta } = this.orbit;
    this.orbit.set(clamp(radius * zoom, 30, 5000), phi + polarDelta, theta + azimuthDelta).makeSafe();
    this.requestRender();
  }

  private requestRender(): void {
    if (this.renderer && !this.abortController.signal.aborted) {
      this.animationFrameId ||= requestAnimationFrame(() => this.renderScene());
    }
  }

  private renderScene(): void {
    this.animationFrameId = 0;
    const { renderer, camera } = this;
    const { clientWidth: width, clientHeight: height } = this.host;
    if (!renderer || !width || !height) return;
    // One canvas pixel per CSS pixel keeps software rendering fast.
    if (renderer.domElement.width !== width || renderer.domElement.height !== height) {
      renderer.setSize(width, height, false);
    }
    camera.aspect = width / height;
    camera.zoom = Math.min(1, camera.aspect);
    camera.position.setFromSpherical(this.orbit);
    camera.lookAt(0, 0, 0);
    camera.updateProjectionMatrix();
    renderer.render(this.scene, camera);
    this.host.dataset.drawn = "";
  }
}
