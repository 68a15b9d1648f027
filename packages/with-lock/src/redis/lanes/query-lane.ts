import { Lane, type Batch, type Request } from '../requests/lane.js';
import type { ScriptForms } from '../scripts/script.js';
import type { ScriptCall, Server } from '../servers/server.js';
import type { Supervisor } from '../session/supervisor.js';

type Query<Reply> = Request<undefined, { readonly kind: 'reply'; readonly reply: Reply }>;

/** An operator's script, which replies with one item for each key. */
export class QueryLane<Reply> extends Lane<Query<Reply>, Supervisor> {
  constructor(
    private readonly script: ScriptForms,
    session: Supervisor,
    /** A `minHold` or a ticket may have a note on any server. */
    private readonly ledger: 'always' | 'if it may evict',
  ) {
    super(session);
  }

  ask(key: string): Promise<Reply> {
    const { settings } = this.session;
    return new Promise((resolve, reject) =>
      this.send(key, undefined, settings.redisTimeout, (answer) =>
        answer.kind === 'failed' ? reject(answer.cause) : resolve(answer.reply),
      ),
    );
  }

  encode(batch: Batch<Query<Reply>>, server: Server): ScriptCall {
    const withLedger = this.ledger === 'always' || server.history.eviction.needsLedger;
    return this.callOf(this.script, batch, withLedger);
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
