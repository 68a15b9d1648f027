import { context } from '../../lock/scope/context.js';
import { isBeneathFencedLock } from '../../lock/guard/locks-over.js';
import type { TableName } from '../database/table.js';
import type { PgClient, PgConnection, Submittable } from '../wire/pg-shapes.js';
import { Transaction } from '../protocol/transaction.js';
import { Wire, type Message, type WireListener } from '../wire/wire.js';
import { Backend } from './backend.js';
import { Exchange, type Submission } from './exchange.js';
import { inFrame, Origin } from './origin.js';

export const UNSEEN =
  "The fence can't see this client's queries, so it sends none beneath a lock. " +
  "It needs pg's JavaScript client. If this is that, update nestjs-with-lock, and report the versions of pg and of any tracer.";

/** Leads the queries of one client through the fence. Those that need it go one at a time, even if the client pipelines. */
export class Session implements WireListener {
  private readonly wire: Wire;
  private readonly backend: Backend;
  /** Known from a query beneath a lock or a scope to the end of its transaction. */
  private transaction: Transaction | undefined = undefined;
  private current: Exchange | undefined = undefined;
  /** The queries that a pipelining client has submitted behind the current one. */
  private readonly waiting: Submission[] = [];
  /** The queries that were seen to be submitted, and whose answer has not ended. */
  private unanswered = 0;
  private isCalled = false;
  /** A query has been made beneath a lock, and has not been seen in the client's queue. */
  private isBlind = false;

  /** @param queue Each query goes through it, in whatever form pg and its tracers have left it. */
  constructor(
    private readonly client: PgClient,
    connection: PgConnection,
    queue: Submittable[],
    table: TableName,
  ) {
    this.wire = new Wire(connection, this);
    this.backend = new Backend(this.wire, table);
    const push = (query: Submittable): number =>
      Array.prototype.push.call(queue, this.watch(query));
    Object.defineProperty(queue, 'push', { value: push });
  }

  /** Runs the client's `query`. */
  expect(query: () => unknown): unknown {
    const { isBlind } = this;
    this.isCalled = true;
    this.isBlind ||= isBeneathFencedLock(context.getStore());
    try {
      return query();
    } finally {
      if (!this.isCalled) this.isBlind = isBlind;
      this.isCalled = false;
    }
  }

  /** If a change in pg or in a tracer takes queries past us, they must fail, and not run unchecked. */
  mayWrite(): boolean {
    if (!this.isBlind || this.unanswered > 0) return true;
    this.wire.connection.stream.destroy(new Error(UNSEEN));
    return false;
  }

  hear(event: string, message: Message): void {
    this.backend.note(event, message);
    if (event === 'commandComplete') this.transaction?.completed(message.text);
    if (event === 'end') this.endTransaction();
    if (this.current) return this.current.hear(event, message);
    if (event === 'readyForQuery') this.answered(() => this.wire.passOn(event, message));
    else this.wire.passOn(event, message);
  }

  private watch(query: Submittable): Submittable {
    const origin = Origin.here();
    // A tracer has put it off, and has dropped its async context.
    if (this.isBlind && !this.isCalled && !origin) return query;
    const { submit, handleError } = query;
    this.isCalled = false;
    query.submit = (connection) => {
      query.submit = submit;
      if (!this.wire.isTapped && origin?.locks) return new Error(UNSEEN);
      return this.submit({ query, origin, submit: () => query.submit(connection) });
    };
    if (!origin) return query;
    // A query that times out in the client's queue, or finds the client closed, is never submitted.
    query.handleError = (error, connection) => {
      origin.arrived();
      inFrame(origin.frame, () => handleError.call(query, error, connection));
    };
    return query;
  }

  /** Gives the error of a query that pg finds invalid. */
  private submit(submission: Submission): Error | null | undefined {
    const isBehind = this.current !== undefined || this.waiting.length > 0;
    if (!isBehind && !this.concerns(submission)) {
      this.unanswered++;
      const error = submission.submit();
      if (error) this.unanswered--;
      return error;
    }
    if (this.client.pipeline && (isBehind || this.unanswered > 0)) this.waiting.push(submission);
    else this.start(submission);
    return null;
  }

  private concerns({ query, origin }: Submission): boolean {
    const { transaction, backend, wire } = this;
    if (!wire.isTapped) return false;
    return Boolean(origin ?? transaction ?? backend.sweep) || backend.mustInspectBefore(query.text);
  }

  private start(submission: Submission): void {
    const begunIn = this.wire.status === 'I' ? submission.origin?.frame : undefined;
    this.transaction ??= new Transaction(begunIn);
    this.unanswered++;
    this.current = new Exchange(submission, this.transaction, this.backend, (tellClient) => {
      this.current = undefined;
      if (this.wire.status === 'I') this.backend.sweepIfDue();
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
