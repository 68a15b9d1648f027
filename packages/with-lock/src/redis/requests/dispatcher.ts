import { afterIo } from '../../lock/support/task-loop.js';
import { isReply, plainError, replyCode, replyKind } from '../client/errors.js';
import { Problem } from '../client/problems.js';
import type { Server } from '../servers/server.js';
import type { Topology } from '../servers/topology.js';
import { BATCH_SIZE, toBatches } from './batches.js';
import type { Batch, Delay, Operation, Request } from './operation.js';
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
  private operations: readonly Operation<Request>[] = [];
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

  /** Requests for different keys are sent in the order of their operations. */
  serve(operations: readonly Operation<Request>[]): void {
    this.operations = operations;
    for (const [rank, operation] of operations.entries()) operation.rank = rank;
  }

  submit(operation: Operation<Request>, request: Request): void {
    request.number ||= ++this.submitted;
    // A lone request goes at once. Under load, requests wait until this pass of the event loop has
    // handled its I/O, which brings more of them.
    const goesAlone = !this.flushIsDue && this.unanswered === 0 && this.lastFlushWasLone;
    if (goesAlone && this.pending === 0) return this.dispatch(operation, [request]);
    this.enqueue(operation, request);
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
    const waiting: [Operation<Request>, Request][] = [];
    const overdue: (() => void)[] = [];
    for (const operation of this.operations) {
      const delays = new Map<Server, Delay | undefined>();
      for (const request of operation.heldBack.splice(0)) {
        const server = this.topology.serverFor(request.slot);
        if (server && !server.outage && !delays.has(server))
          delays.set(server, operation.delayOn(server));
        const delay = server && delays.get(server);
        if (this.closedBy || delay?.failsAtOnce || now >= (request.giveUpAt ?? now)) {
          const cause = delay?.cause ?? this.outage(request.slot) ?? AWAY;
          overdue.push(() => operation.failed(request, cause));
        } else waiting.push([operation, request]);
      }
      for (const request of operation.takePending()) waiting.push([operation, request]);
    }
    this.pending = 0;
    waiting.sort(([, one], [, other]) => one.number - other.number);
    for (const [operation, request] of waiting) this.enqueue(operation, request);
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

  /**
   * A reply has come, but its answer waits for something else, such as a proof. `quiet` waits for
   * that.
   */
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
  private enqueue(operation: Operation<Request>, request: Request): void {
    if (this.pending > operation.pending.length && this.wouldOvertake(operation, request))
      this.flush();
    operation.pending.push(request);
    this.pending++;
  }

  private wouldOvertake({ rank }: Operation<Request>, { lockKey }: Request): boolean {
    return this.operations.some((other) => other.rank > rank && other.hasPending(lockKey));
  }

  private readonly flushWhenDue = (): void => {
    this.flushIsDue = false;
    this.flush();
  };

  private flush(): void {
    const gathering = this.pending > 1 ? new Set<Server>() : undefined;
    if (this.pending > 0) this.lastFlushWasLone = this.pending === 1;
    this.pending = 0;
    for (const operation of this.operations) {
      if (operation.pending.length === 0) continue;
      for (const batch of toBatches(operation, operation.takePending()))
        this.dispatch(operation, batch, gathering);
    }
    if (gathering) for (const { connection } of gathering) connection.sendGathered();
    this.checkQuiet();
  }

  /** @param gathering The servers whose calls are being joined into one write each. */
  private dispatch(
    operation: Operation<Request>,
    batch: Batch<Request>,
    gathering?: Set<Server>,
  ): void {
    const server = this.topology.serverFor(batch[0].slot);
    if (!server || server.outage || operation.delayOn(server))
      return this.holdBack(operation, batch);
    if (gathering?.add(server)) server.connection.gather();
    this.send(operation, batch, server, false);
  }

  private send(
    operation: Operation<Request>,
    batch: Batch<Request>,
    server: Server,
    asking: boolean,
  ): void {
    this.unanswered++;
    server.run(new SentBatch(operation, batch, server, this), asking);
  }

  replied(sent: SentBatch, reply: unknown): void {
    this.unanswered--;
    if (!this.retryTimer) this.lastRefusal = undefined;
    sent.server.succeeded(sent.script);
    sent.operation.answered(sent.batch, reply, sent);
    this.checkQuiet();
  }

  failed(sent: SentBatch, error: unknown): void {
    const { operation, batch, server } = sent;
    if (isReply(error) && server.runsAgain(sent, error)) return;
    this.unanswered--;
    if (isReply(error)) this.refused(sent, plainError(error));
    else this.holdBack(operation, operation.interrupted(batch, server.outage ?? broken()));
    this.checkQuiet();
  }

  private refused({ operation, batch, server, script }: SentBatch, error: Error): void {
    const kind = replyKind(error);
    // A redirection for a slot that moves is normal, and does not count against this connection.
    const isResharding = kind === 'ask' || kind === 'split' || this.isMovedAway(error, server);
    if (!isResharding) server.failed(script, error);
    switch (kind === 'ask' && !operation.followsKeys ? 'split' : kind) {
      case 'ask': {
        const target = this.targetOf(error);
        if (target && !target.outage) return this.send(operation, batch, target, true);
        return this.holdBack(operation, batch, error);
      }
      case 'split':
        return this.split(operation, batch, error, server);
      case 'moved':
        if (this.topology.slots === 1 && replyCode(error) === 'MOVED') {
          return operation.rejected(batch, new Error(CLUSTER_NODE));
        }
        this.topology.refresh();
        return this.holdBack(operation, batch, error);
      case 'cut-short':
        this.topology.refresh();
        return this.holdBack(operation, operation.interrupted(batch, error), error);
      case 'cross-slot':
        return operation.rejected(batch, new Problem('sharded', SHARDED));
      case 'wrong-server':
        if (!server.outage) server.connection.reset(error);
        return this.holdBack(operation, batch, error);
      case 'not-now':
        return this.holdBack(operation, batch, error);
      case 'no-writes':
        if (operation.waitsForWrites) return this.holdBack(operation, batch, error);
        return operation.rejected(batch, error);
      case 'final':
        return operation.rejected(batch, error);
    }
  }

  private split(
    operation: Operation<Request>,
    batch: Batch<Request>,
    error: Error,
    server: Server,
  ): void {
    const fate = batch[0].isAlone ? 'waits' : operation.split(batch, server);
    if (fate === 'waits') this.holdBack(operation, batch, error);
    if (fate !== 'goes alone') return;
    for (const request of batch) {
      request.isAlone = true;
      this.submit(operation, request);
    }
  }

  /** A node that has been replaced under its address redirects to that very address. */
  private isMovedAway(error: Error, server: Server): boolean {
    return replyCode(error) === 'MOVED' && (this.targetOf(error) ?? server) !== server;
  }

  private targetOf(redirection: Error): Server | undefined {
    return this.topology.serverAt(redirection.message.split(' ')[2] as string);
  }

  private holdBack(
    operation: Operation<Request>,
    requests: readonly Request[],
    reply?: Error,
  ): void {
    if (requests.length === 0) return;
    if (reply) this.lastRefusal = reply;
    const now = performance.now();
    for (const request of requests) {
      request.giveUpAt ??= now + request.retryFor;
      operation.heldBack.push(request);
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
