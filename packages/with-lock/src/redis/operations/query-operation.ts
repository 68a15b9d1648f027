import { Operation, type Batch, type Request } from '../requests/operation.js';
import type { ScriptForms } from '../scripts/script.js';
import type { ScriptCall, Server } from '../servers/server.js';
import type { Supervisor } from '../supervisor/supervisor.js';

type Query<Reply> = Request<undefined, { readonly kind: 'reply'; readonly reply: Reply }>;

/** An operator's script, which replies with one item for each key. */
export class QueryOperation<Reply> extends Operation<Query<Reply>, Supervisor> {
  constructor(
    private readonly script: ScriptForms,
    parts: Supervisor,
    /** A `minHold` or a ticket may have a backup entry on any server. */
    private readonly backup: 'always' | 'if it may evict',
  ) {
    super(parts);
  }

  ask(key: string): Promise<Reply> {
    const { settings } = this.parts;
    return new Promise((resolve, reject) =>
      this.send(key, undefined, settings.redisTimeout, (answer) =>
        answer.kind === 'failed' ? reject(answer.cause) : resolve(answer.reply),
      ),
    );
  }

  encode(batch: Batch<Query<Reply>>, server: Server): ScriptCall {
    const withBackup = this.backup === 'always' || server.history.eviction.needsBackup;
    return this.callOf(this.script, batch, withBackup);
  }

  answered(batch: Batch<Query<Reply>>, reply: unknown): void {
    batch.forEach(({ answer }, at) =>
      answer({ kind: 'reply', reply: (reply as Reply[])[at] as Reply }),
    );
  }

  /** Nothing is sent again, since a second forced release could take the key from its next holder. */
  override interrupted(batch: Batch<Query<Reply>>, cause: Error): Query<Reply>[] {
    this.rejected(batch, cause);
    return [];
  }
}
