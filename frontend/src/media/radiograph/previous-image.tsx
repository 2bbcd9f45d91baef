/** A second viewer that shows the patient's previous radiograph. */

import { useLayoutEffect, useRef } from "preact/hooks";
import type { CaseImage } from "../../api/schema";
import { formatImageMetadata } from "../../screens/shared/components";
import { PointerController } from "../../viewer/pointer-controller";
import { Viewer } from "../../viewer/viewer";
import { RadiographScreen } from "./screen";

export function PreviousImage({ metadata }: { metadata: CaseImage }) {
  const host = useRef<HTMLDivElement>(null);
  useLayoutEffect(() => {
    const screen = new RadiographScreen(new Viewer(host.current as HTMLElement), false);
    new PointerController(screen.viewer);
    void screen.show(metadata);
    return () => {
      void screen.show(null);
      screen.viewer.dispose();
    };
  }, [metadata]);
  return (
    <section class="previous" aria-label="Previous film">
      <div ref={host} />
      <div class="corner-notes upper">
        <span>{["Previous film", formatImageMetadata(metadata)].filter(Boolean).join(" · ")}</span>
      </div>
    </section>
  );
}
