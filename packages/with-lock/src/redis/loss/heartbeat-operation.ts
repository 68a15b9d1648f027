import type { Failure } from '../../lock/store/store.js';
import type { Heartbeat, HeartbeatReply, Mismatch, Resolution } from '../history/messages.js';
import { Operation, type Batch, type Delivery, type Request } from '../requests/operation.js';
import { HEARTBEAT } from '../scripts/scripts.js';
import type { ScriptCall, Server } from '../servers/server.js';
import type { Graces } from './graces.js';
import type { StoreParts } from './store-parts.js';
import { allowsTestGrace } from './verdict.js';

export type HeartbeatOptions = Pick<Heartbeat, 'leaves' | 'hasReadInfo'> & {
  readonly resolution?: Resolution;
};

type Answer =
  | { readonly kind: 'reply'; readonly reply: HeartbeatReply | Mismatch; readonly sentAt: number }
  | { readonly kind: 'migrating' }
  | Failure;

type HeartbeatRequest = Request<{ server: Server; call: ScriptCall }, Answer>;

/** Sends a heartbeat to one server. None is sent twice. */
export class HeartbeatOperation extends Operation<HeartbeatRequest, StoreParts> {
  /** Another node's answer would say nothing about this one. */
  override readonly followsKeys = false;

  constructor(
    parts: StoreParts,
    private readonly graces: Graces,
  ) {
    super(parts);
  }

  /** @param slot The slot of the server's member list. */
  submit(server: Server, slot: number, options: HeartbeatOptions): Promise<Answer> {
    const { layout } = this.parts;
    const heartbeat = this.heartbeatFor(server, slot, options);
    // Others may forget the app as soon as this arrives, even if its reply never does.
    if (options.leaves) server.history.membership.leave();
    const script = layout.hasOneSlot ? HEARTBEAT.forOneSlot : HEARTBEAT.forManySlots;
    const keys = layout.hasOneSlot ? [layout.stateKey(slot), layout.backupKey(slot)] : [];
    keys.push(layout.memberListKey(slot));
    const args = ['', String(keys.length), ...keys, JSON.stringify(heartbeat)];
    return new Promise((answer) =>
      this.send('', { server, call: { script, args } }, 0, answer, slot),
    );
  }

  override canJoin(): boolean {
    return false;
  }

  encode([{ payload }]: Batch<HeartbeatRequest>): ScriptCall {
    return payload.call;
  }

  answered([request]: Batch<HeartbeatRequest>, reply: unknown, { server, sentAt }: Delivery): void {
    if (server !== request.payload.server)
      return this.failed(request, new Error('The slot has moved'));
    request.answer({ kind: 'reply', reply: JSON.parse(String(reply)), sentAt });
  }

  override split([{ answer }]: Batch<HeartbeatRequest>): 'answered' {
    answer({ kind: 'migrating' });
    return 'answered';
  }

  override rejected([{ answer }]: Batch<HeartbeatRequest>, cause: Error): void {
    answer({ kind: 'failed', cause, final: true });
  }

  private heartbeatFor(server: Server, slot: number, options: HeartbeatOptions): Heartbeat {
    const { graces } = this;
    const { layout, topology } = this.parts;
    const { epoch, membership, eviction, hasUsedEarlierEpoch } = server.history;
    const { overlap, shape } = topology;
    return {
      ...membership.report(slot, overlap),
      last: epoch.state.is === 'unchecked' ? undefined : membership.lastHeartbeatIn(slot),
      resolution: options.resolution,
      hasUsedEarlierEpoch,
      allowsTestGrace: allowsTestGrace({ hasUsedEarlierEpoch, isTest: graces.isTest }),
      process: layout.processId,
      grace: graces.restartGrace,
      overlap,
      shape,
      leaves: options.leaves,
      hasReadInfo: options.hasReadInfo,
      mayEvict: eviction.needsBackup,
      mayTake: eviction.mayTake,
      evictions: graces.mayLoseBackup(server) ? eviction.stableCount : '',
    };
  }
}
