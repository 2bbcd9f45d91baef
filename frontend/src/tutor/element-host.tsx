import { useLayoutEffect, useRef } from "preact/hooks";

/** Shows an element that outlives the component, such as the camera's video. */
export function ElementHost({ element }: { element: HTMLElement }) {
  const container = useRef<HTMLDivElement>(null);
  useLayoutEffect(() => {
    container.current?.append(element);
    // A video pauses when it is detached from the document, however briefly.
    if (element instanceof HTMLVideoElement && element.srcObject) element.play().catch(() => {});
  }, [element]);
  return <div class="media-frame" ref={container} />;
}
