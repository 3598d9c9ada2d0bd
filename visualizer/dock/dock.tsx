import { useState } from "react";
import { Boundary } from "../parts/notice.tsx";
import { Budget } from "./budget.tsx";
import { Events } from "./events.tsx";
import { Ledger } from "./ledger.tsx";
import { Revisions } from "./revisions.tsx";
import { Timeline } from "./timeline.tsx";
import { Waterfall } from "./waterfall.tsx";

const views = { Waterfall, Journal: Events, "Plan changes": Revisions, Ledger, Budget };

type Tab = keyof typeof views;

export function Dock() {
  const [tab, setTab] = useState<Tab | undefined>("Waterfall");
  const View = tab && views[tab];
  return (
    <div className="dock">
      <Timeline />
      <div className="tabs">
        {(Object.keys(views) as Tab[]).map((name) => (
          <button
            type="button"
            key={name}
            aria-expanded={name === tab}
            onClick={() => setTab(name === tab ? undefined : name)}
          >
            {name}
          </button>
        ))}
      </div>
      {View && (
        <section className="tab-body" aria-label={tab}>
          <Boundary key={tab}>
            <View />
          </Boundary>
        </section>
      )}
    </div>
  );
}
