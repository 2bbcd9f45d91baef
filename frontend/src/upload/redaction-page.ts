/**
 * The editor for redaction boxes. Each box is four input fields that dragging fills, so a mouse is optional.
 */

import "./redaction.css";

function mountBoxEditor(svg: SVGSVGElement, form: HTMLFormElement): void {
  const boxList = document.getElementById("boxes") as HTMLElement;
  const template = document.getElementById("box") as HTMLTemplateElement;
  const releaseButton = document.getElementById("release") as HTMLButtonElement;
  const addButton = document.getElementById("add") as HTMLButtonElement;
  const boxesInput = form.querySelector("[name=boxes]") as HTMLInputElement;
  const releaseLabel = releaseButton.textContent;
  // The image's user space is in stored pixels, whatever its orientation on the page.
  const image = svg.querySelector("image") as SVGImageElement;
  const width = image.width.baseVal.value;
  const height = image.height.baseVal.value;
  const getFields = (box: Element) => [...box.querySelectorAll("input")];

  function renderBoxes(): void {
    const boxes = [...boxList.children].map((box) => getFields(box).map((field) => Number(field.value)));
    const rectangles = boxes.map(([left = 0, top = 0, right = 0, bottom = 0]) => {
      const rectangle = document.createElementNS("http://www.w3.org/2000/svg", "rect");
      const attributes = {
        x: left,
        y: top,
        width: Math.max(right - left, 0),
        height: Math.max(bottom - top, 0),
      };
      for (const [name, value] of Object.entries(attributes)) rectangle.setAttribute(name, String(value));
      return rectangle;
    });
    document.getElementById("shapes")?.replaceChildren(...rectangles);
    boxesInput.value = JSON.stringify(boxes);
    releaseButton.textContent = boxes.length
      ? releaseLabel.replace(/.*:/, "Blank the boxes and")
      : releaseLabel;
  }

  function setBoxEdges(box: Element, edges: number[]): void {
    for (const [index, field] of getFields(box).entries()) field.value = String(edges[index]);
    renderBoxes();
  }

  function addBox(): Element {
    boxList.append(template.content.cloneNode(true));
    const box = boxList.lastElementChild as Element;
    box.querySelector("button")?.addEventListener("click", () => {
      box.remove();
      renderBoxes();
      addButton.focus();
    });
    return box;
  }

  function getPixelPosition(event: PointerEvent): [number, number] {
    const { x, y } = new DOMPoint(event.clientX, event.clientY).matrixTransform(
      image.getScreenCTM()?.inverse(),
    );
    return [Math.round(Math.min(Math.max(x, 0), width)), Math.round(Math.min(Math.max(y, 0), height))];
  }

  svg.addEventListener("pointerdown", (downEvent) => {
    if (downEvent.button !== 0) return;
    downEvent.preventDefault();
    svg.setPointerCapture(downEvent.pointerId);
    const [startX, startY] = getPixelPosition(downEvent);
    let box: Element | undefined;
    svg.onpointermove = (moveEvent) => {
      const [x, y] = getPixelPosition(moveEvent);
      if (x === startX || y === startY) return;
      box ??= addBox();
      setBoxEdges(box, [Math.min(x, startX), Math.min(y, startY), Math.max(x, startX), Math.max(y, startY)]);
    };
  });
  svg.addEventListener("lostpointercapture", () => {
    svg.onpointermove = null;
  });
  addButton.addEventListener("click", () => {
    const box = addBox();
    setBoxEdges(box, [0, 0, width, Math.ceil(height / 10)]);
    getFields(box)[0]?.focus();
  });
  boxList.addEventListener("input", renderBoxes);
  const proposedBoxes: number[][] = JSON.parse(boxesInput.value);
  for (const edges of proposedBoxes) setBoxEdges(addBox(), edges);
}

/** Load the recording frame that `slider` selects into `image`, with at most one request in flight. */
function mountFrameSlider(image: SVGImageElement, slider: HTMLInputElement): void {
  const url = image.href.baseVal;
  let shownFrame = slider.value;
  let isLoading = false;
  const loadSelectedFrame = () => {
    if (isLoading || shownFrame === slider.value) return;
    shownFrame = slider.value;
    isLoading = true;
    image.href.baseVal = `${url}?first=${shownFrame}`;
  };
  slider.addEventListener("input", loadSelectedFrame);
  for (const type of ["load", "error"]) {
    image.addEventListener(type, () => {
      isLoading = false;
      loadSelectedFrame();
    });
  }
}

export function mountRedactionPage(): void {
  const slider = document.querySelector<HTMLInputElement>("#frame-slider");
  if (slider) mountFrameSlider(document.querySelector("svg#film image") as SVGImageElement, slider);
  mountBoxEditor(
    document.querySelector("svg#film") as SVGSVGElement,
    document.getElementById("redact") as HTMLFormElement,
  );
}
