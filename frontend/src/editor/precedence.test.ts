import { expect, test, vi } from "vitest";
import { editShape, replaceShape, setAttribute } from "../annotations/edits";
import type { Shape } from "../annotations/shapes";
import type { Label, Protocol, ShapeType } from "../api/schema";
import type { Point } from "../geometry/points";
import { Editor } from "./editor";
import { BrushTool, EraserTool } from "./tools/brush";
import { OutlineTool } from "./tools/outline";
import type { Tool } from "./tools/tool";
import { TraceTool } from "./tools/trace";

vi.stubGlobal("reportError", expect.unreachable);

const makeLabel = (name: string, tools: ShapeType[], isMultiple: boolean): Label => ({
  name,
  title: name,
  tools,
  many: isMultiple,
  colour: "",
  retired: false,
  attributes: [],
});
const LABELS = [
  makeLabel("catheter", ["line", "mask"], true),
  makeLabel("trachea", ["mask", "outline"], false),
  makeLabel("tip", ["point"], true),
  makeLabel("carina", ["point"], false),
];
const PROTOCOL: Protocol = { name: "cvc", title: "", labels: LABELS, questions: [], takes_clips: false };

/** Parse "x,y x,y". */
const parsePoints = (text: string) => text.split(" ").map((pair) => pair.split(",").map(Number) as Point);

function makeSuggestion(label: string, type: ShapeType, object: number, points: string): Shape {
  return { label, type, object, frame: 0, source: "model", attributes: {}, points: parsePoints(points) };
}

function makeCatheter(object: number, points: string): Shape[] {
  const tip = points.slice(points.lastIndexOf(" ") + 1);
  return [makeSuggestion("catheter", "line", object, points), makeSuggestion("tip", "point", object, tip)];
}

/** Return an unlocked editor for `shapes`, on an image with a spacing of 1 mm. */
function openEditor(...shapes: Shape[]): Editor {
  const editor = new Editor(PROTOCOL);
  editor.loadRead({ rows: 400, columns: 400, spacing_mm: [1, 1] }, { shapes, answers: {} });
  editor.isLocked = false;
  editor.setBrushSize(3);
  return editor;
}

function simulateDrag(tool: Tool, points: string): void {
  const [start, ...remainingPoints] = parsePoints(points);
  const gesture = tool.handlePress(start, 2);
  if (remainingPoints.length) gesture?.onMove?.(remainingPoints);
  gesture?.onEnd?.();
}

async function traceLine(editor: Editor, points: string): Promise<void> {
  const tool = new TraceTool(
    editor,
    (from, to) => [from, to],
    () => {},
  );
  for (const click of points.split(" ")) {
    simulateDrag(tool, click);
    await tool.idle;
  }
}

const paintStroke = (editor: Editor, points: string) => simulateDrag(new BrushTool(editor), points);
const listShapes = ({ annotations }: Editor) =>
  annotations.shapes.map(({ label, source }) => `${source} ${label}`);
const JUGULAR = "150,20 150,200";

test.each([
  ["10 mm off", "160,20 160,200"],
  ["short of its tip", "158,20 158,110"],
  ["past its tip", "142,20 142,300"],
])("commit replaces a suggestion and its tip with a catheter drawn %s", async (_, points) => {
  for (const draw of [paintStroke, traceLine]) {
    const editor = openEditor(...makeCatheter(1, JUGULAR));
    await draw(editor, points);
    expect(listShapes(editor)).toEqual(["drawn catheter"]);
    editor.undo();
    expect(listShapes(editor)).toEqual(["model catheter", "model tip"]);
  }
});

test.each([
  ["shares only the SVC", "380,90 250,100 152,130 152,200"],
  ["is 30 mm away", "180,20 180,200"],
  ["is a single click", "160,100"],
])("commit retains the suggestion if the drawn catheter %s", (_, points) => {
  const editor = openEditor(...makeCatheter(1, JUGULAR));
  paintStroke(editor, points);
  expect(listShapes(editor)).toEqual(["model catheter", "model tip", "drawn catheter"]);
});

test("commit replaces only the nearer of two parallel suggestions, over several strokes", () => {
  const editor = openEditor(...makeCatheter(1, JUGULAR), ...makeCatheter(2, "166,20 166,200"));
  paintStroke(editor, "160,20 160,150");
  paintStroke(editor, "160,150 160,200");
  expect(editor.annotations.shapes.map(({ object }) => object)).toEqual([1, 1, 3]);
});

test("commit retains a parallel suggestion when another is edited or a catheter is added", async () => {
  const editor = openEditor(...makeCatheter(1, JUGULAR), ...makeCatheter(2, "160,20 160,200"));
  paintStroke(editor, "160,190 160,210");
  editor.selectShape(null);
  editor.precedence.isAddingDevice = true;
  await traceLine(editor, "140,20 140,150 140,200");
  expect(listShapes(editor)).toEqual(["model catheter", "model tip", "drawn catheter", "drawn catheter"]);
});

test("commit replaces a suggestion with edited attributes and copies them", () => {
  const editor = openEditor(...makeCatheter(1, JUGULAR));
  editor.commit(setAttribute(editor.annotations, editor.annotations.shapes[0], "kind", "cvc"));
  paintStroke(editor, "160,20 160,200");
  expect(editor.annotations.shapes).toMatchObject([{ type: "mask", attributes: { kind: "cvc" } }]);
});

test("commit replaces a drawn catheter only after markInherited", () => {
  for (const isCorrection of [false, true]) {
    const editor = openEditor(...makeCatheter(1, JUGULAR).map((shape) => editShape(shape)));
    if (isCorrection) editor.precedence.markInherited(editor.annotations.shapes);
    paintStroke(editor, "160,20 160,200");
    expect(editor.annotations.shapes).toHaveLength(isCorrection ? 1 : 3);
  }
});

test.each([
  [BrushTool, "150,180 150,260", 0],
  [EraserTool, "150,210 150,150", 0],
  [BrushTool, "150,60 150,5", 1],
])(
  "commit removes a drawn tip only if the mask's end moves away from it (%#)",
  (ToolClass, points, tipCount) => {
    const editor = openEditor(...makeCatheter(1, JUGULAR).map((shape) => editShape(shape)));
    editor.selectTool(ToolClass === EraserTool ? "eraser" : "brush");
    simulateDrag(new ToolClass(editor), points);
    expect(editor.annotations.shapes.filter(({ label }) => label === "tip")).toHaveLength(tipCount);
  },
);

test("replaceShape moves a drawn tip with the lower edge of its box", () => {
  const box = editShape(makeSuggestion("tube", "box", 1, "10,0 30,100"));
  const shapes = [box, editShape(makeSuggestion("tip", "point", 1, "20,100"))];
  const edited = replaceShape(
    { shapes, answers: {} },
    box,
    editShape(box, { points: parsePoints("10,0 30,140") }),
  );
  expect(edited.shapes[1].points).toEqual([[20, 140]]);
});

test.each([
  [BrushTool, "230,20 230,150"],
  [EraserTool, "200,150 200,120"],
  [OutlineTool, "220,20 240,20 240,150 220,150"],
])(
  "commit of a trachea edit removes a suggested carina and retains a drawn one (%#)",
  (ToolClass, points) => {
    const carina = makeSuggestion("carina", "point", 2, "200,160");
    for (const [shape, expected] of [
      [carina, []],
      [editShape(carina), ["drawn carina"]],
    ] as const) {
      const editor = openEditor(
        shape,
        makeSuggestion("trachea", "outline", 1, "190,20 210,20 210,150 190,150"),
      );
      editor.selectLabel(LABELS[1]);
      simulateDrag(new ToolClass(editor), points);
      expect(listShapes(editor)).toEqual([...expected, "drawn trachea"]);
    }
  },
);
