import { afterIo } from '../../lock/support/task-loop.js';
import { isReply, plainError, replyCode, replyKind } from '../client/errors.js';
import { Problem } from '../client/problems.js';
import type { Server } from '../servers/server.js';
import type { Topology } from '../servers/topology.js';
import { BATCH_SIZE, toBatches } from './batches.js';
import type { Batch, Delay, Lane, Request } from './lane.js';
import { SentBatch } from './sent-batch.js';

const RETRY_INTERVAL = 50;
const AWAY = new Error('Redis was away for too long');
const CLUSTER_NODE = 'This Redis is a Cluster node: pass a Cluster instance as the option redis';
/** A node and a proxy before the shards both answer CROSSSLOT, and `INFO` may not tell them apart. */
const SHARDED =
  "This Redis is sharded (CROSSSLOT). If a proxy hides the shards, put a hash tag in the option prefix, as in '{lock}:'. " +
  'If it is a Cluster node, pass a Cluster instance as the option redis';

/**
 * Gathers the requests of one pass of the event loop into script calls, and takes each to its server.
 * It holds requests back while a server is away, and follows Cluster's redirections.
 */
export class Dispatcher {
  private lanes: readonly Lane<Request>[] = [];
  private pending = 0;
  private submitted = 0;
  private unanswered = 0;
  private followUps = 0;
  private flushIsDue = false;
  private lastFlushWasLone = true;
  private retryTimer: NodeJS.Timeout | undefined;
  private closedBy: Error | undefined;
  private onQuiet: (() => void) | undefined;
  /** The reply for which requests were last held back, while any still are. */
  private lastRefusal: Error | undefined;

  constructor(private readonly topology: Topology) {}

  /** Requests for different keys are sent in the order of their lanes. */
  serve(lanes: readonly Lane<Request>[]): void {
    this.lanes = lanes;
    for (const [rank, lane] of lanes.entries()) lane.rank = rank;
  }

  submit(lane: Lane<Request>, request: Request): void {
    request.number ||= ++this.submitted;
    // A lone request goes at once. Under load, the rest of this pass's I/O brings more.
    const goesAlone = !this.flushIsDue && this.unanswered === 0 && this.lastFlushWasLone;
    if (goesAlone && this.pending === 0) return this.dispatch(lane, [request]);
    this.enqueue(lane, request);
    if (goesAlone || this.pending >= BATCH_SIZE) return this.flush();
    if (this.flushIsDue) return;
    this.flushIsDue = true;
    afterIo(this.flushWhenDue);
  }

  /** Tries again all that was held back, and fails what has been held back for too long. */
  readonly retry = (): void => {
    clearTimeout(this.retryTimer);
    this.retryTimer = undefined;
    const now = performance.now();
    const waiting: [Lane<Request>, Request][] = [];
    const overdue: (() => void)[] = [];
    for (const lane of this.lanes) {
      const delays = new Map<Server, Delay | undefined>();
      for (const request of lane.heldBack.splice(0)) {
        const server = this.topology.serverFor(request.slot);
        if (server && !server.outage && !delays.has(server))
          delays.set(server, lane.delayOn(server));
        const delay = server && delays.get(server);
        if (this.closedBy || delay?.lasts || now >= (request.giveUpAt ?? now)) {
          const cause = delay?.cause ?? this.outage(request.slot) ?? AWAY;
          overdue.push(() => lane.failed(request, cause));
        } else waiting.push([lane, request]);
      }
      for (const request of lane.takePending()) waiting.push([lane, request]);
    }
    this.pending = 0;
    waiting.sort(([, one], [, other]) => one.number - other.number);
    for (const [lane, request] of waiting) this.enqueue(lane, request);
    for (const fail of overdue) fail();
    this.flush();
  };

  /** Why requests for the slot are not getting through, if that is known. */
  outage(slot: number): Error | undefined {
    return this.closedBy ?? this.topology.outage(slot) ?? this.lastRefusal;
  }

  /** Resolves when nothing is on its way. What waits for an absent server is not waited for. */
  async quiet(): Promise<void> {
    if (this.pending + this.unanswered + this.followUps > 0)
      await new Promise<void>((done) => (this.onQuiet = done));
  }

  /** A reply's answer waits for something else, such as a proof. `quiet` waits until it has ended. */
  beginFollowUp(): void {
    this.followUps++;
  }

  endFollowUp(): void {
    this.followUps--;
    this.checkQuiet();
  }

  close(): void {
    this.closedBy = new Error('The connection to Redis was closed');
    this.retry();
  }

  /** Sends what is pending first, if this request would overtake one for the same key. */
  private enqueue(lane: Lane<Request>, request: Request): void {
    if (this.pending > lane.pending.length && this.wouldOvertake(lane, request)) this.flush();
    lane.pending.push(request);
    this.pending++;
  }

  private wouldOvertake({ rank }: Lane<Request>, { lockKey }: Request): boolean {
    return this.lanes.some((other) => other.rank > rank && other.hasPending(lockKey));
  }

  private readonly flushWhenDue = (): void => {
    this.flushIsDue = false;
    this.flush();
  };

  private flush(): void {
    const gathering = this.pending > 1 ? new Set<Server>() : undefined;
    if (this.pending > 0) this.lastFlushWasLone = this.pending === 1;
    this.pending = 0;
    for (const lane of this.lanes) {
      if (lane.pending.length === 0) continue;
      for (const batch of toBatches(lane, lane.takePending()))
        this.dispatch(lane, batch, gathering);
    }
    if (gathering) for (const { connection } of gathering) connection.sendGathered();
    this.checkQuiet();
  }

  /** @param gathering The servers whose calls are being joined into one write each. */
  private dispatch(lane: Lane<Request>, batch: Batch<Request>, gathering?: Set<Server>): void {
    const server = this.topology.serverFor(batch[0].slot);
    if (!server || server.outage || lane.delayOn(server)) return this.holdBack(lane, batch);
    if (gathering?.add(server)) server.connection.gather();
    this.send(lane, batch, server, false);
  }

  private send(lane: Lane<Request>, batch: Batch<Request>, server: Server, asking: boolean): void {
    this.unanswered++;
    server.run(new SentBatch(lane, batch, server, this), asking);
  }

  replied(sent: SentBatch, reply: unknown): void {
    this.unanswered--;
    if (!this.retryTimer) this.lastRefusal = undefined;
    sent.server.succeeded(sent.script);
    sent.lane.answered(sent.batch, reply, sent);
    this.checkQuiet();
  }

  failed(sent: SentBatch, error: unknown): void {
    const { lane, batch, server } = sent;
    if (isReply(error) && server.runsAgain(sent, error)) return;
    this.unanswered--;
    if (isReply(error)) this.refused(sent, plainError(error));
    else this.holdBack(lane, lane.interrupted(batch, server.outage ?? broken()));
    this.checkQuiet();
  }

  private refused({ lane, batch, server, script }: SentBatch, error: Error): void {
    const kind = replyKind(error);
    // A slot that moves is the Cluster at work, and no failure of this connection.
    const isResharding = kind === 'ask' || kind === 'split' || this.isMovedAway(error, server);
    if (!isResharding) server.failed(script, error);
    switch (kind === 'ask' && !lane.followsKeys ? 'split' : kind) {
      case 'ask': {
        const target = this.targetOf(error);
        if (target && !target.outage) return this.send(lane, batch, target, true);
        return this.holdBack(lane, batch, error);
      }
      case 'split':
        return this.split(lane, batch, error, server);
      case 'moved':
        if (this.topology.slots === 1 && replyCode(error) === 'MOVED') {
          return lane.rejected(batch, new Error(CLUSTER_NODE));
        }
        this.topology.refresh();
        return this.holdBack(lane, batch, error);
      case 'cut-short':
        this.topology.refresh();
        return this.holdBack(lane, lane.interrupted(batch, error), error);
      case 'cross-slot':
        return lane.rejected(batch, new Problem('sharded', SHARDED));
      case 'wrong-server':
        if (!server.outage) server.connection.reset(error);
        return this.holdBack(lane, batch, error);
      case 'not-now':
        return this.holdBack(lane, batch, error);
      case 'no-writes':
        if (lane.waitsForWrites) return this.holdBack(lane, batch, error);
        return lane.rejected(batch, error);
      case 'final':
        return lane.rejected(batch, error);
    }
  }

  private split(lane: Lane<Request>, batch: Batch<Request>, error: Error, server: Server): void {
    const fate = batch[0].isAlone ? 'waits' : lane.split(batch, server);
    if (fate === 'waits') this.holdBack(lane, batch, error);
    if (fate !== 'goes alone') return;
    for (const request of batch) {
      request.isAlone = true;
      this.submit(lane, request);
    }
  }

  /** A node that has been replaced under its address redirects to that very address. */
  private isMovedAway(error: Error, server: Server): boolean {
    return replyCode(error) === 'MOVED' && (this.targetOf(error) ?? server) !== server;
  }

  private targetOf(redirection: Error): Server | undefined {
    return this.topology.serverAt(redirection.message.split(' ')[2] as string);
  }

  private holdBack(lane: Lane<Request>, requests: readonly Request[], reply?: Error): void {
    if (requests.length === 0) return;
    if (reply) this.lastRefusal = reply;
    const now = performance.now();
    for (const request of requests) {
      request.giveUpAt ??= now + request.patience;
      lane.heldBack.push(request);
    }
    this.retryTimer ??= setTimeout(this.retry, this.closedBy ? 0 : RETRY_INTERVAL);
  }

  private checkQuiet(): void {
    if (this.onQuiet && this.pending + this.unanswered + this.followUps === 0) this.onQuiet();
  }
}

function broken(): Error {
  return new Error('The connection to Redis broke');
}
