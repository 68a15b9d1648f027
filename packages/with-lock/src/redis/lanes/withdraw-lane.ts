import { ignore } from '../../ignore.js';
import type { Failure } from '../../lock/store.js';
import type { Layout } from '../format/layout.js';
import type { Batch, ScriptCall } from '../requests/lane.js';
import { Lane, Request } from '../requests/lane.js';
import { WITHDRAW } from '../scripts/scripts.js';
import type { Server } from '../servers/server.js';
import type { Supervisor } from '../session/supervisor.js';

type Done = (failure: Failure | undefined) => void;

class Withdrawal extends Request<undefined> {
  constructor(
    layout: Layout,
    key: string,
    readonly token: string,
    done: Done,
  ) {
    // A place in a queue lapses by itself. A token must be banned whenever Redis is back.
    super(layout, key, token === '' ? 0 : Infinity, done);
  }
}

export class WithdrawLane extends Lane<Withdrawal> {
  constructor(private readonly supervisor: Supervisor) {
    super(supervisor.layout);
  }

  /** Gives up this process's place in the key's queue. */
  leave(key: string): void {
    this.ban(key, '', ignore);
  }

  /** Also makes sure that the token of a request that was never answered holds nothing. */
  ban(key: string, token: string, done: Done): void {
    this.supervisor.dispatcher.submit(this, new Withdrawal(this.layout, key, token, done));
  }

  encode(batch: Batch<Withdrawal>, server: Server): ScriptCall {
    const call = this.callOf(WITHDRAW, batch, this.supervisor.histories.needsLedger(server));
    call.args.push(this.layout.processId);
    for (const { token } of batch) call.args.push(token);
    return call;
  }

  answered(batch: Batch<Withdrawal>): void {
    for (const { answer } of batch) answer(undefined);
  }
}
