import { isBeneathFencedLock } from '../../lock/fencing/fenced-locks.js';
import { context } from '../../lock/scope/context.js';
import type { TableName } from '../database/options.js';
import { AppTransaction } from '../protocol/app-transaction.js';
import type { PgClient, PgConnection, Submittable } from '../wire/pg-shapes.js';
import { Wire, type Message, type WireListener } from '../wire/wire.js';
import { ConnectionState } from './connection-state.js';
import { FencedQuery, type Submission } from './fenced-query.js';
import { runInContext, QueryContext } from './query-context.js';

export const CANNOT_SEE_QUERIES =
  "The fence can't see this client's queries, so it sends none beneath a lock. " +
  "It needs pg's JavaScript client. If this is that, update nestjs-with-lock, and report the versions of pg and of any tracer.";

/**
 * Sees each query of one client, and gives those that need the fence to a `FencedQuery`. They go
 * one at a time, even if the client pipelines.
 */
export class QueryRouter implements WireListener {
  private readonly wire: Wire;
  private readonly state: ConnectionState;
  /** Set from the first query that needs the fence to the end of its transaction. */
  private transaction: AppTransaction | undefined = undefined;
  private current: FencedQuery | undefined = undefined;
  /** The queries that a pipelining client has submitted behind the current one. */
  private readonly waiting: Submission[] = [];
  /** The queries that were seen to be submitted, and whose answer has not ended. */
  private unanswered = 0;
  /** The client's `query` method is running, and has not pushed its query yet. */
  private awaitsPush = false;
  /** A query has been made beneath a lock, and has not been seen in the client's queue. */
  private hasUnseenQuery = false;

  /** @param queue pg's own queue. Each query is pushed there, after pg and any tracer have built it. */
  constructor(
    private readonly client: PgClient,
    connection: PgConnection,
    queue: Submittable[],
    table: TableName,
  ) {
    this.wire = new Wire(connection, this);
    this.state = new ConnectionState(this.wire, table);
    const push = (query: Submittable): number =>
      Array.prototype.push.call(queue, this.watchQuery(query));
    Object.defineProperty(queue, 'push', { value: push });
  }

  /** Runs the client's `query` method, and records whether the query has reached the queue. */
  watchCall(query: () => unknown): unknown {
    const { hasUnseenQuery } = this;
    this.awaitsPush = true;
    this.hasUnseenQuery ||= isBeneathFencedLock(context.getStore());
    try {
      return query();
    } finally {
      if (!this.awaitsPush) this.hasUnseenQuery = hasUnseenQuery;
      this.awaitsPush = false;
    }
  }

  /**
   * Closes the socket if a query beneath a lock is written without having passed the queue, as
   * after a change in pg or a tracer. It would otherwise run unchecked.
   */
  mayWrite(): boolean {
    if (!this.hasUnseenQuery || this.unanswered > 0) return true;
    this.wire.connection.stream.destroy(new Error(CANNOT_SEE_QUERIES));
    return false;
  }

  onMessage(event: string, message: Message): void {
    this.state.track(event, message);
    if (event === 'commandComplete') this.transaction?.completed(message.text);
    if (event === 'end') this.endTransaction();
    if (this.current) return this.current.onMessage(event, message);
    if (event === 'readyForQuery') this.answered(() => this.wire.emitToClient(event, message));
    else this.wire.emitToClient(event, message);
  }

  private watchQuery(query: Submittable): Submittable {
    const queryContext = QueryContext.here();
    // A tracer has delayed the query, and dropped its async context. Leave it for `mayWrite` to stop.
    if (this.hasUnseenQuery && !this.awaitsPush && !queryContext) return query;
    const { submit, handleError } = query;
    this.awaitsPush = false;
    query.submit = (connection) => {
      query.submit = submit;
      if (!this.wire.isAttached && queryContext?.locks) return new Error(CANNOT_SEE_QUERIES);
      return this.submit({ query, queryContext, submit: () => query.submit(connection) });
    };
    if (!queryContext) return query;
    // A query that times out in the client's queue, or finds the client closed, is never submitted.
    query.handleError = (error, connection) => {
      queryContext.done();
      runInContext(queryContext.lockContext, () => handleError.call(query, error, connection));
    };
    return query;
  }

  /** Gives the error of a query that pg finds invalid. */
  private submit(submission: Submission): Error | null | undefined {
    const isBehind = this.current !== undefined || this.waiting.length > 0;
    if (!isBehind && !this.needsFence(submission)) {
      this.unanswered++;
      const error = submission.submit();
      if (error) this.unanswered--;
      return error;
    }
    if (this.client.pipeline && (isBehind || this.unanswered > 0)) this.waiting.push(submission);
    else this.start(submission);
    return null;
  }

  private needsFence({ query, queryContext }: Submission): boolean {
    const { transaction, state, wire } = this;
    if (!wire.isAttached) return false;
    return (
      Boolean(queryContext ?? transaction ?? state.sweep) || state.mustInspectBefore(query.text)
    );
  }

  private start(submission: Submission): void {
    const begunIn = this.wire.status === 'I' ? submission.queryContext?.lockContext : undefined;
    this.transaction ??= new AppTransaction(begunIn);
    this.unanswered++;
    this.current = new FencedQuery(submission, this.transaction, this.state, (tellClient) => {
      this.current = undefined;
      if (this.wire.status === 'I') this.state.sweepIfDue();
      this.answered(tellClient);
    });
    this.current.start();
  }

  private answered(tellClient: () => void): void {
    this.unanswered = Math.max(this.unanswered - 1, 0);
    if (this.wire.status === 'I') this.endTransaction();
    tellClient();
    const next = this.unanswered === 0 && this.waiting.shift();
    if (next) this.start(next);
  }

  private endTransaction(): void {
    this.transaction?.end();
    this.transaction = undefined;
  }
}
