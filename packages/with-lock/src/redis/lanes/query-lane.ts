import type { Batch, ScriptCall } from '../requests/lane.js';
import { Lane, Request } from '../requests/lane.js';
import type { ScriptForms } from '../scripts/script.js';
import type { Server } from '../servers/server.js';
import type { Supervisor } from '../session/supervisor.js';

type Query<Reply> = Request<{ readonly kind: 'reply'; readonly reply: Reply }>;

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
      const query: Query<Reply> = new Request(this.layout, key, settings.redisTimeout, (answer) =>
        answer.kind === 'failed' ? reject(answer.cause) : resolve(answer.reply),
      );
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
    batch.forEach(({ answer }, at) =>
      answer({ kind: 'reply', reply: (reply as Reply[])[at] as Reply }),
    );
  }

  /** A second forced release could take the key from its next holder. */
  override interrupted(batch: Batch<Query<Reply>>, cause: Error): Query<Reply>[] {
    this.rejected(batch, cause);
    return [];
  }
}
