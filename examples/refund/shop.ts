import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { json } from "node:stream/consumers";

export interface Refund {
  id: number;
  key: string;
  order: string;
  amount: number;
  reversed?: boolean;
}

/** A shop's API on loopback. It drops no repeats: every POST is another refund or another email. */
export async function openShop() {
  const refunds: Refund[] = [];
  const emails: string[] = [];
  /** Called once a refund is made and before the reply, which is the worst moment for the caller to die. */
  const hooks = { afterRefund: async (): Promise<unknown> => undefined };

  const server = createServer(async (request, response) => {
    const [, resource, id] = (request.url ?? "").split("/");
    const reply = (body: unknown) => response.end(JSON.stringify(body ?? null));
    switch (`${request.method} ${resource}`) {
      case "POST refunds": {
        const refund = { ...((await json(request)) as Omit<Refund, "id">), id: refunds.length + 1 };
        refunds.push(refund);
        await hooks.afterRefund();
        return reply(refund);
      }
      case "GET refunds":
        return reply(refunds.find(({ key }) => key === id));
      case "DELETE refunds": {
        const refund = refunds.find((each) => each.id === Number(id));
        if (refund) refund.reversed = true;
        return reply(refund);
      }
      case "POST emails":
        return reply(emails.push((await json(request)) as string));
      default:
        return response.writeHead(404).end();
    }
  }).listen(0, "127.0.0.1");
  await once(server, "listening");

  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  return { url, refunds, emails, hooks, close: () => server.close() };
}
