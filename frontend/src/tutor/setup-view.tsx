/** The form that starts an attempt: level and stream options, and warnings about undetectable steps. */

import { ElementHost } from "./element-host";
import type { StepSource } from "./messages";
import { PLUS_CAMERA, type TutorSession } from "./session";

function getUnavailableSources({ idle, usesPlus, setup }: TutorSession): [StepSource, string][] {
  const sources: [StepSource, string][] = [];
  if (!idle?.ready) return sources;
  if (!usesPlus) sources.push(["tracking", "With the webcam alone"]);
  else if (!setup.vessels) sources.push(["tracking", "Until an admin describes this project's phantom"]);
  if (!idle.recogniser) sources.push(["video", "Until this project has a trained recogniser"]);
  return sources;
}

function CameraSelect({ session }: { session: TutorSession }) {
  const { cameras, options, usesPlus } = session;
  const cameraOptions = [
    ["", "This computer's"],
    ...(cameras.length > 1 ? cameras.map(({ deviceId, label }) => [deviceId, label]) : []),
    ...(usesPlus ? [[PLUS_CAMERA, "The one at the tracker"]] : []),
  ];
  if (cameraOptions.length < 2) return null;
  return (
    <div>
      <label for="camera">Camera</label>
      <select
        id="camera"
        value={cameraOptions.some(([value]) => value === options.camera) ? options.camera : ""}
        onChange={(event) => session.updateOptions({ camera: event.currentTarget.value })}
      >
        {cameraOptions.map(([value, label]) => (
          <option key={value} value={value}>
            {label}
          </option>
        ))}
      </select>
    </div>
  );
}

export function SetupView({ session }: { session: TutorSession }) {
  const { setup, options, idle, camera } = session;
  const isReady = session.isConnected && idle?.ready;
  const handleSubmit = (event: Event) => {
    event.preventDefault();
    void session.startAttempt();
  };
  return (
    <div class="attempt-setup">
      <form class="card" onSubmit={handleSubmit}>
        <fieldset>
          <legend>What the tutor shows</legend>
          {setup.levels.map((title, index) => (
            <div key={title}>
              <label>
                <input
                  type="radio"
                  name="level"
                  checked={options.level === index + 1}
                  onChange={() => session.updateOptions({ level: index + 1 })}
                />{" "}
                Level {index + 1}: {title.toLowerCase().replace("3d", "3D")}
              </label>
            </div>
          ))}
        </fieldset>
        {idle?.plus && (
          <div>
            <input
              id="plus"
              type="checkbox"
              checked={options.plus}
              onChange={(event) => session.updateOptions({ plus: event.currentTarget.checked })}
            />
            <label for="plus">Use the tracker and the ultrasound</label>
          </div>
        )}
        <CameraSelect session={session} />
        <p class="muted">
          The attempt is recorded, without sound, for your instructors to review. Aim the camera at your hands
          and the phantom, away from faces.
        </p>
        <div class="row">
          <button type="submit" class="primary" disabled={!isReady || session.isBusy}>
            Start
          </button>
          {session.usesLocalCamera && !camera.isOn && (
            <button type="button" onClick={() => session.openCamera()}>
              Check the camera
            </button>
          )}
          <span class="muted" role="status">
            {!isReady && (session.isConnected ? "Loading the recogniser…" : "Connecting to the tutor…")}
          </span>
        </div>
      </form>
      <div>
        {getUnavailableSources(session).map(([source, cause]) => (
          <div class="notice warning" key={source}>
            {cause}, the tutor cannot see these steps:
            <ul>
              {setup.steps.map((step) => step.source === source && <li key={step.name}>{step.title}</li>)}
            </ul>
            {source === "tracking" && "Nor can it warn you of the artery."}
          </div>
        ))}
        {camera.isOn && <ElementHost element={camera.video} />}
      </div>
    </div>
  );
}
