import { ignore } from '../../common/ignore.js';
import { Lane, type Batch, type Request } from '../requests/lane.js';
import { WITHDRAW } from '../scripts/scripts.js';
import type { ScriptCall, Server } from '../servers/server.js';
import type { Supervisor } from '../session/supervisor.js';

/** It asks with the token to ban, or with none. */
type Withdrawal = Request<string, undefined>;

export class WithdrawLane extends Lane<Withdrawal, Supervisor> {
  /** Gives up this process's place in the key's queue. It need not arrive, since a place lapses by itself. */
  leave(key: string): void {
    this.send(key, '', 0, ignore);
  }

  /** Also makes sure that the token of an unanswered request holds nothing, whenever Redis is back. */
  ban(key: string, token: string, done: Withdrawal['answer']): void {
    this.send(key, token, Infinity, done);
  }

  encode(batch: Batch<Withdrawal>, server: Server): ScriptCall {
    const call = this.callOf(WITHDRAW, batch, server.history.eviction.needsLedger);
    call.args.push(this.session.layout.processId, ...batch.map(({ ask }) => ask));
    return call;
  }

  answered(batch: Batch<Withdrawal>): void {
    for (const { answer } of batch) answer(undefined);
  }
}
