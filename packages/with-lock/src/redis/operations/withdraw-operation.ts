import { ignore } from '../../common/ignore.js';
import { Operation, type Batch, type Request } from '../requests/operation.js';
import { WITHDRAW } from '../scripts/scripts.js';
import type { ScriptCall, Server } from '../servers/server.js';
import type { Supervisor } from '../supervisor/supervisor.js';

/** Its payload is the token to ban, or empty. */
type Withdrawal = Request<string, undefined>;

export class WithdrawOperation extends Operation<Withdrawal, Supervisor> {
  /** Gives up this process's place in the key's queue. It need not arrive, since a place lapses by itself. */
  leave(key: string): void {
    this.send(key, '', 0, ignore);
  }

  /** Also makes sure that the token of an unanswered request holds nothing, whenever Redis is back. */
  ban(key: string, token: string, done: Withdrawal['answer']): void {
    this.send(key, token, Infinity, done);
  }

  encode(batch: Batch<Withdrawal>, server: Server): ScriptCall {
    const call = this.callOf(WITHDRAW, batch, server.history.eviction.needsBackup);
    call.args.push(this.parts.layout.processId, ...batch.map(({ payload }) => payload));
    return call;
  }

  answered(batch: Batch<Withdrawal>): void {
    for (const { answer } of batch) answer(undefined);
  }
}
