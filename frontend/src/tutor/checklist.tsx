/** The checklist of steps, or of step groups at level 2, and the prompt for the next step. */

import type { ProgressMessage, StepResult, StepState, TutorSetup } from "./messages";

const STATE_SYMBOLS: Record<StepState, string> = {
  waiting: "○",
  done: "✓",
  missed: "✕",
  not_seen: "?",
  unwatched: "–",
};
const MAX_PROMPT_STEPS = 6;

type ChecklistProps = { setup: TutorSetup; summary: ProgressMessage["summary"]; isGrouped: boolean };

/** Return the most severe of `states`, ignoring "unwatched" unless there is no other. */
export function getGroupState(states: StepState[]): StepState {
  const statesBySeverity: StepState[] = ["missed", "not_seen", "waiting", "done"];
  return statesBySeverity.find((state) => states.includes(state)) ?? "unwatched";
}

function buildRows({
  setup,
  summary,
  isGrouped,
}: ChecklistProps): (StepResult & { title: string; isNext: boolean })[] {
  const steps = setup.steps.map((step, index) => ({
    ...step,
    ...summary.steps[index],
    isNext: step.name === summary.next[0],
  }));
  if (!isGrouped) return steps;
  return Object.entries(setup.groups).map(([name, title]) => {
    const groupSteps = steps.filter((step) => step.group === name);
    const state = getGroupState(groupSteps.map((step) => step.state));
    const out_of_order = groupSteps.some((step) => step.out_of_order);
    const isNext = groupSteps.some((step) => step.isNext);
    return { name, title, state, times: 1, out_of_order, isNext };
  });
}

export function Checklist(props: ChecklistProps) {
  return (
    <ol class="checklist" aria-label="Checklist">
      {buildRows(props).map(({ name, title, state, times, out_of_order, isNext }) => (
        <li key={name} data-step={name} data-state={state} aria-current={isNext ? "step" : undefined}>
          <span class="state-symbol" aria-hidden="true">
            {STATE_SYMBOLS[state]}
          </span>
          <span class="title">{title}</span>
          <span class={state === "waiting" ? "visually-hidden" : "state-label"}>
            {out_of_order ? "Out of order" : props.setup.states[state]}
            {times > 1 && ` ×${times}`}
          </span>
        </li>
      ))}
    </ol>
  );
}

export function formatPrompt({ setup, summary, isGrouped }: ChecklistProps): string {
  const nextSteps = setup.steps.filter((step) => summary.next.includes(step.name));
  if (!nextSteps.length) return "Press Finish when you are done.";
  if (nextSteps.length > MAX_PROMPT_STEPS) return "Follow the checklist.";
  const [firstTitle, ...laterTitles] = new Set(
    nextSteps.map((step) => (isGrouped ? setup.groups[step.group] : step.title)),
  );
  return `Next: ${[firstTitle, ...laterTitles.map((title) => title[0].toLowerCase() + title.slice(1))].join(", then ")}.`;
}
