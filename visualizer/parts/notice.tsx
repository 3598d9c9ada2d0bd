import { Component, type ReactNode } from "react";
import { messageOf } from "../../machines/model/errors.ts";

/** Stands where there is nothing to show, and says why. */
export function Notice({ title, detail, isFault }: { title: string; detail?: string; isFault?: boolean }) {
  return (
    <div className="notice" role={isFault ? "alert" : "status"}>
      <b>{title}</b>
      {detail && <p>{detail}</p>}
    </div>
  );
}

/** Keeps a fault in drawing one part from blanking the page. */
export class Boundary extends Component<{ children: ReactNode }, { problem?: string }> {
  override state: { problem?: string } = {};

  static getDerivedStateFromError(error: unknown): { problem: string } {
    return { problem: messageOf(error) };
  }

  override render(): ReactNode {
    const { problem } = this.state;
    if (problem === undefined) return this.props.children;
    return <Notice title="The visualizer could not draw this" detail={`${problem} The run is unharmed.`} isFault />;
  }
}
