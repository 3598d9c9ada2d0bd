// Takes one refund through an approval, a crash and a correction. Each step is a new process on one database.
import { fork } from "node:child_process";
import { once } from "node:events";
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { openShop } from "./shop.ts";

const shop = await openShop();
const folder = await mkdtemp(join(tmpdir(), "restitch-refund-"));

async function step(title: string, command: string[], { crash = false } = {}): Promise<void> {
  console.log(title);
  const agent = fork(new URL("agent.ts", import.meta.url), [join(folder, "runs.db"), shop.url, ...command]);
  const exited = once(agent, "exit");
  shop.hooks.afterRefund = async () => crash && agent.kill("SIGKILL") && exited;
  const [code, signal] = await exited;
  if (code !== 0 && !(crash && signal)) throw new Error(`The agent ended with ${signal ?? code}.`);
  if (signal) console.log("   run:  killed before it heard the shop's reply");
  const refunds = shop.refunds.map(({ amount, reversed }) => `${amount}${reversed ? " (reversed)" : ""}`);
  console.log(`   shop: refunds [${refunds.join(", ")}], emails ${JSON.stringify(shop.emails)}\n`);
}

try {
  await step("1. The agent asks for approval, and its process ends.", ["start"]);
  await step("2. A new process takes the approval, and is killed as the shop pays.", ["approve"], { crash: true });
  await step("3. The next finds that refund by its key, pays nothing, and sends the email.", ["start"]);
  await step("4. The amount is corrected. The approval of 50 does not cover 80.", ["correct", "80"]);
  await step("5. Once approved, 50 is reversed and 80 is paid. The email cannot be undone.", ["approve"]);
  await step("6. A person decides to send a second email.", ["resend"]);
} finally {
  shop.close();
  await rm(folder, { recursive: true, force: true });
}
