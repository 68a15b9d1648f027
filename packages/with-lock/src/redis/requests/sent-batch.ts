import type { Completion } from '../client/commands.js';
import type { Script } from '../scripts/script.js';
import type { ScriptCall, Server } from '../servers/server.js';
import type { Batch, Delivery, Operation, Request } from './operation.js';

interface Sender {
  replied(sent: SentBatch, reply: unknown): void;
  failed(sent: SentBatch, error: unknown): void;
}

/** One script call that is on its way to a server, with the requests that it answers. */
export class SentBatch implements ScriptCall, Delivery, Completion {
  readonly script: Script;
  readonly args: string[];
  readonly sentAt = performance.now();

  constructor(
    readonly operation: Operation<Request>,
    readonly batch: Batch<Request>,
    readonly server: Server,
    private readonly sender: Sender,
  ) {
    ({ script: this.script, args: this.args } = operation.encode(batch, server));
  }

  replied(reply: unknown): void {
    this.sender.replied(this, reply);
  }

  failed(error: unknown): void {
    this.sender.failed(this, error);
  }
}
