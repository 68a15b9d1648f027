import type { Batch, ScriptCall } from '../requests/lane.js';
import { Lane, Request } from '../requests/lane.js';
import type { ScriptForms } from '../scripts/script.js';
import type { Server } from '../servers/server.js';
import type { Supervisor } from '../session/supervisor.js';

interface Query<Reply> extends Request {
  readonly resolve: (reply: Reply) => void;
  readonly reject: (cause: Error) => void;
}

/** An operator's script, which replies with one item for each key. */
export class QueryLane<Reply> extends Lane<Query<Reply>> {
  constructor(
    private readonly script: ScriptForms,
    private readonly supervisor: Supervisor,
    /** A `minHold` or a ticket may have a note on any server. */
    private readonly ledger: 'always' | 'if it may evict',
  ) {
    super(supervisor.layout);
  }

  ask(key: string): Promise<Reply> {
    const { activity, dispatcher, settings } = this.supervisor;
    activity.beatUntilNextReview();
    return new Promise((resolve, reject) => {
      const query = Object.assign(new Request(this.layout, key, settings.redisTimeout), {
        resolve,
        reject,
      });
      dispatcher.submit(this, query);
    });
  }

  encode(batch: Batch<Query<Reply>>, server: Server): ScriptCall {
    return this.callOf(
      this.script,
      batch,
      this.ledger === 'always' || this.supervisor.histories.needsLedger(server),
    );
  }

  answered(batch: Batch<Query<Reply>>, reply: unknown): void {
    batch.forEach(({ resolve }, index) => resolve((reply as Reply[])[index] as Reply));
  }

  /** A second forced release could take the key from its next holder. */
  override interrupted(batch: Batch<Query<Reply>>, cause: Error): Query<Reply>[] {
    this.rejected(batch, cause);
    return [];
  }

  failed({ reject }: Query<Reply>, cause: Error): void {
    reject(cause);
  }
}
