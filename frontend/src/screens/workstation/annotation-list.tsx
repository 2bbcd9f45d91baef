/** The list of shapes, the selected shape's attributes and the protocol's questions. */

import { removeShape, setAnswer, setAttribute } from "../../annotations/edits";
import { getDeviceLabel, getLabel, getVisibility, type Shape } from "../../annotations/shapes";
import type { AttributeValues, Question } from "../../api/schema";
import type { Editor } from "../../editor/editor";
import { getShapeColour, getShapeTitle } from "../../editor/rendering";
import {
  findTargetShape,
  getAllowedVisibilities,
  getVisibilityChoices,
  getVisibilityTarget,
  setVisibility,
  type VisibilityTarget,
} from "../../editor/visibility";
import { CommandButton, DeleteButton, preventFocusChange } from "../../ui/controls";
import type { WorkstationProps } from "./commands";

export function AnnotationList({ session: { editor }, commands: { edit, workflow } }: WorkstationProps) {
  const { annotations, protocol, selectedShape } = editor;
  const device = getDeviceLabel(protocol);
  const hasDevice = annotations.shapes.some((shape) => shape.label === device.name);
  const target = getVisibilityTarget(editor);
  const attributes = selectedShape ? getLabel(protocol, selectedShape.label).attributes : [];
  return (
    <section aria-label="Marks">
      <ul class="marks">
        {annotations.shapes.map((shape, index) => (
          <ShapeRow key={index} editor={editor} shape={shape} />
        ))}
      </ul>
      <div class="buttons single">
        {hasDevice && device.many && <CommandButton command={edit.addDevice} />}
        {(!hasDevice || editor.hasSuggestions) && <CommandButton command={workflow.answerAbsent} />}
      </div>
      {selectedShape &&
        attributes
          .filter(({ name }) => name !== "visibility")
          .map((question) => (
            <QuestionSelect
              key={question.name}
              question={question}
              values={selectedShape.attributes}
              onChange={(value) =>
                editor.commit(setAttribute(editor.annotations, selectedShape, question.name, value))
              }
            />
          ))}
      {target && <VisibilitySelect editor={editor} target={target} />}
      <QuestionList editor={editor} />
    </section>
  );
}

export function QuestionList({ editor }: { editor: Editor }) {
  const { annotations, protocol } = editor;
  return (
    <>
      {protocol.questions
        .filter(({ name }) => name !== "device")
        .map((question) => (
          <QuestionSelect
            key={question.name}
            question={question}
            values={annotations.answers}
            onChange={(value) => editor.commit(setAnswer(editor.annotations, protocol, question.name, value))}
          />
        ))}
    </>
  );
}

function ShapeRow({ editor, shape }: { editor: Editor; shape: Shape }) {
  const { annotations, protocol } = editor;
  const title = getShapeTitle(protocol, annotations, shape);
  const label = getLabel(protocol, shape.label);
  const attributeTitles = label.attributes
    .slice(0, 2)
    .flatMap(({ name, choices }) =>
      choices.filter(({ value }) => value === shape.attributes[name] && value !== "seen"),
    )
    .map((choice) => choice.title);
  if (shape.source === "model") attributeTitles.push("Suggested");
  return (
    <li>
      <button
        type="button"
        class="command"
        aria-pressed={shape === editor.selectedShape}
        onMouseDown={preventFocusChange}
        onClick={() => editor.selectShape(shape)}
      >
        <span>
          <i class="swatch" style={{ background: getShapeColour(protocol, annotations, shape) }} />
          {title}
        </span>
        {attributeTitles.length > 0 && <span class="muted">{attributeTitles.join(", ")}</span>}
      </button>
      <DeleteButton title={title} onDelete={() => editor.commit(removeShape(editor.annotations, shape))} />
    </li>
  );
}

function QuestionSelect({
  question,
  values,
  onChange,
}: {
  question: Question;
  values: AttributeValues;
  onChange(value: string | null): void;
}) {
  return (
    <label class="choice">
      <span>
        {question.title}
        {question.required && <span class="muted"> (required)</span>}
      </span>
      <select
        value={String(values[question.name] ?? "")}
        onChange={(event) => onChange(event.currentTarget.value || null)}
      >
        <option value="">Not said</option>
        {question.choices.map(({ value, title }) => (
          <option key={value} value={value}>
            {title}
          </option>
        ))}
      </select>
    </label>
  );
}

function VisibilitySelect({ editor, target }: { editor: Editor; target: VisibilityTarget }) {
  const shape = findTargetShape(editor, target);
  const allowedChoices = getAllowedVisibilities(editor, target);
  return (
    <label class="choice">
      <span>
        {target.label.title} is <span class="key" aria-hidden="true" data-key="U" />
      </span>
      <select
        value={shape ? getVisibility(shape) : "seen"}
        onChange={(event) => setVisibility(editor, target, event.currentTarget.value)}
      >
        {getVisibilityChoices(target.label).map((choice) => (
          <option key={choice.value} value={choice.value} disabled={!allowedChoices.includes(choice)}>
            {choice.title}
          </option>
        ))}
      </select>
    </label>
  );
}
