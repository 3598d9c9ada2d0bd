import { type FormEvent, type ReactElement, useState, useSyncExternalStore } from "react";
import { createRoot } from "react-dom/client";
import type { Run } from "restitch";
import { openRun, titles } from "./agent.ts";

function Shop({ run }: { run: Run }): ReactElement {
  const { status, tasks, facts, questions, outputs } = useSyncExternalStore(run.view.subscribe, run.view.getSnapshot);
  const [problem, setProblem] = useState("");
  const send = (command: Promise<void>): void =>
    void command.then(
      () => setProblem(""),
      (error: Error) => setProblem(error.message),
    );

  function correct(event: FormEvent<HTMLFormElement>): void {
    event.preventDefault();
    send(
      run.correct("budget", Number(new FormData(event.currentTarget).get("budget")), {
        evidence: ["typed on the page"],
      }),
    );
  }

  return (
    <>
      <form onSubmit={correct}>
        <label>
          Budget in dollars{" "}
          <input
            key={String(facts.budget)}
            name="budget"
            type="number"
            min="0"
            required
            defaultValue={String(facts.budget)}
          />
        </label>
        <button type="submit">Correct</button>
      </form>
      <table>
        <caption>The run is {status}.</caption>
        <tbody>
          {Object.entries(tasks).map(([id, task]) => (
            <tr key={id} data-task={id}>
              <th scope="row">{titles.get(id)}</th>
              <td className={task.status}>{task.status}</td>
              <td>{task.attempts === 1 ? "1 start" : `${task.attempts} starts`}</td>
            </tr>
          ))}
        </tbody>
      </table>
      {questions.map(({ id, prompt, data }) => (
        <fieldset key={id}>
          <legend>{prompt}</legend>
          {(data as { name: string; price: number }[]).map(({ name, price }) => (
            <button key={name} type="button" onClick={() => send(run.answer(id, name))}>
              {name}, ${price}
            </button>
          ))}
        </fieldset>
      ))}
      {outputs.choose && <p role="status">You chose the {String(outputs.choose)}.</p>}
      {problem && <p role="alert">{problem}</p>}
    </>
  );
}

const root = createRoot(document.querySelector("#shop") as Element);
const inspect = new URLSearchParams(location.search).has("inspect")
  ? (await import("restitch/inspect")).statelyInspector()
  : undefined;
const showFault = (error: unknown): void =>
  root.render(<p role="alert">{(error as Error).message} Reload the page to go on.</p>);
// A fault of the storage may come when no call is waiting, and would otherwise show only in the console.
openRun({ inspect, onError: showFault }).then((run) => root.render(<Shop run={run} />), showFault);
