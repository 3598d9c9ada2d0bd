// Apart from serve.ts, whose declarations a client reads without having these packages.
import { needPeers } from "./connection.ts";

export const loadWorkerSdk = (): Promise<
  [typeof import("@temporalio/worker"), typeof import("@temporalio/activity")]
> =>
  needPeers(["activity", "client", "worker", "workflow"], () =>
    Promise.all([import("@temporalio/worker"), import("@temporalio/activity")]),
  );
