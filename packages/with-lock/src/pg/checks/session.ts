import type { Database } from '../claims/database.js';
import { guard } from '../guard.js';
import { Exchange, type Submission } from './exchange.js';
import { Transaction } from './transaction.js';
import type { Wire } from './wire.js';

/**
 * Follows one of the app's connections from a query beneath a lock or a scope to the end of its
 * transaction. It sends those queries one at a time, even for a client that pipelines.
 */
export class Session {
  /** Known once the client has connected, and so before any query is submitted. */
  database: Database | undefined = undefined;
  private transaction: Transaction | undefined = undefined;
  private current: Submission | undefined = undefined;
  private readonly waiting: Submission[] = [];
  /** Queries of a pipelining client that went out unseen. */
  private unanswered = 0;

  constructor(private readonly wire: Wire) {}

  /** Whether even a query outside all locks has to come through here. */
  get isFollowing(): boolean {
    return this.transaction !== undefined || this.waiting.length > 0;
  }

  submit(submission: Submission): void {
    this.waiting.push(submission);
    this.sendNext();
  }

  /** Counts a pipelined query outside all locks, since the next one beneath a lock must wait for it. */
  sentUnseen(): void {
    if (this.unanswered++ === 0) this.wire.connection.on('readyForQuery', this.answered);
  }

  closed(): void {
    this.transaction?.end();
    this.transaction = undefined;
  }

  private readonly answered = (): void => {
    if (--this.unanswered > 0) return;
    this.wire.connection.off('readyForQuery', this.answered);
    this.sendNext();
  };

  private sendNext(): void {
    const { wire, database } = this;
    if (this.current || this.unanswered > 0 || !database) return;
    const submission = (this.current = this.waiting.shift());
    if (!submission) return;
    const begunIn = wire.status === 'I' ? submission.origin.frame : undefined;
    this.transaction ??= new Transaction(begunIn, database, guard.transactions);
    const exchange = new Exchange(submission, this.transaction, wire, (tellClient) => {
      wire.listener = this.current = undefined;
      if (wire.status === 'I') this.closed();
      tellClient();
      this.sendNext();
    });
    wire.listener = (event, message) => exchange.hear(event, message);
    exchange.start();
  }
}
