import type { AuditFinding, AuditSchedule, Trigger } from "../../machines/model/audit.ts";
import type { Json } from "../../machines/model/json.ts";
import type { AuditedTask } from "../../machines/queries/audited.ts";
import type { Awaitable, WorkerContext } from "./worker.ts";

export interface AuditRequest {
  trigger: Trigger;
  goal?: string;
  constraints: Record<string, Json>;
  /** The task that was verified, or the verified tasks of the stage that ended or of the plan that changed. */
  tasks: AuditedTask[];
}

/** A check of finished work that runs beside the run. Each node that it finds wrong is redone, at that node's cost. */
export interface Audit {
  name: string;
  when: AuditSchedule;
  run(request: AuditRequest, ctx: Pick<WorkerContext, "signal" | "spend">): Awaitable<AuditFinding[]>;
  /** Five minutes by default. An audit that times out or throws is recorded, and repairs nothing. */
  timeoutMs?: number;
}
