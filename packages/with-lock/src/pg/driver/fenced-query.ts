import { ignore } from '../../common/ignore.js';
import { fencedLocksIn, type FencedLocks } from '../../lock/fencing/fenced-locks.js';
import type { DatabaseStatus } from '../database/inspect.js';
import type { AppTransaction } from '../protocol/app-transaction.js';
import { nextSteps, type PendingQuery, type Steps } from '../protocol/next-steps.js';
import { errorAfterFailure } from '../protocol/refusals.js';
import { readMessages } from '../statements/messages.js';
import { traitsOf } from '../statements/traits.js';
import type { PgError, Submittable } from '../wire/pg-shapes.js';
import type { Message, Reply, Wire } from '../wire/wire.js';
import type { ConnectionState } from './connection-state.js';
import { runInContext, type QueryContext } from './query-context.js';

/** One query of the app, which is next on its connection. */
export interface Submission {
  readonly query: Submittable;
  readonly queryContext: QueryContext | undefined;
  /** Has pg write the query's messages to the socket. */
  submit(): Error | null | undefined;
}

/** A `COPY` stream may take the socket over as it is submitted, and our replies with it. */
const TAKES_SOCKET = /\bcopy\b/i;
const READ_ONLY_TRANSACTION = '25006';
const INVALID_TRANSACTION_TERMINATION = '2D000';
/** A statement that always fails. It aborts the app's transaction, as a refusal by the server would. */
const ABORT = `SELECT 'the fence has refused a statement'::int`;

/** Holds one query back until the fence lets it pass, and then shows the client only the replies to that query. */
export class FencedQuery {
  private readonly wire: Wire;
  private isSubmitted = false;
  private canSharePacket = false;
  /** The fence has begun a transaction around the query, and must end it. */
  private hasWrappingTransaction = false;
  private pending: PendingQuery | undefined = undefined;
  private failures = 0;

  /** @param onEnd Must call its argument, which tells the client that the connection is ready again. */
  constructor(
    private readonly submission: Submission,
    private readonly transaction: AppTransaction,
    private readonly state: ConnectionState,
    private readonly onEnd: (tellClient: () => void) => void,
  ) {
    this.wire = state.wire;
  }

  start(): void {
    const { wire, state } = this;
    const { query } = this.submission;
    wire.startBuffering();
    // Any other query is submitted at once, as on plain pg. A cursor could not be closed otherwise.
    const takesSocket = 'pipe' in query && TAKES_SOCKET.test(String(query.text));
    if (!takesSocket && !this.submit()) return;
    const { text, canSharePacket } = takesSocket
      ? { text: String(query.text), canSharePacket: false }
      : readMessages(wire.buffered ?? [], wire.connection.parsedStatements);
    this.canSharePacket = canSharePacket;
    if (state.sweep) void state.sweep.then(() => this.classify(text));
    else this.classify(text);
  }

  onMessage(event: string, message: Message): void {
    if (event === 'readyForQuery') this.finish();
    else this.emitToClient(event, event === 'errorMessage' ? this.explain(message) : message);
  }

  private classify(text: string): void {
    const { state, transaction } = this;
    const { status, backslashesEscape } = this.wire;
    const isOutsideTransaction = status === 'I';
    const locks = this.locks();
    const traits = locks && traitsOf(text, backslashesEscape);
    if (status === 'E' && traits?.endsFirst && traits.mayWrite) {
      void this.refuse(
        new Error("The fence can't check this text. Send its rollback by itself first."),
      );
    } else if (
      locks &&
      traits &&
      status !== 'E' &&
      (traits.touchesData || (traits.begins && isOutsideTransaction))
    ) {
      const { hasSnapshot } = state;
      this.pending = {
        locks,
        traits,
        transaction,
        isOutsideTransaction,
        hasSnapshot,
        hasClaimed: false,
      };
      this.advance(this.pending);
    } else if (state.mustInspectBefore(text)) {
      void state
        .inspect()
        .catch(ignore)
        .then(() => this.letThrough());
    } else this.letThrough();
  }

  private advance(pending: PendingQuery, database = this.state.readyDatabase): void {
    const refuse = (error: Error): Promise<void> => this.refuse(error);
    if (!database)
      return void this.state.inspect().then((found) => this.advance(pending, found), refuse);
    try {
      const next = nextSteps(pending, database);
      if ('then' in next) next.then(() => this.advance(pending, database), refuse);
      else this.send(next, pending, database);
    } catch (error) {
      void refuse(error as Error);
    }
  }

  private send(steps: Steps, pending: PendingQuery, database: DatabaseStatus): void {
    const { wire, canSharePacket } = this;
    const { isOutsideTransaction, traits } = pending;
    if (steps.sql.length === 0) return this.letThrough();
    // The check and the query get an explicit transaction if they can't share a packet, or if the
    // query calls a routine, which could otherwise commit and go on unchecked.
    this.hasWrappingTransaction =
      isOutsideTransaction &&
      steps.needsAppTransaction === true &&
      (traits.mayCommit || !canSharePacket);
    const sql = this.hasWrappingTransaction ? ['BEGIN', ...steps.sql] : steps.sql;
    const answered = (reply: Reply): void => {
      steps.statement?.answered(reply);
      if (reply.error) void this.retryOrRefuse(reply.error, steps, pending, database);
      else if (steps.needsOwnRoundTrip) this.advance(pending, database);
      else this.letThrough();
    };
    // In a transaction, ask for the reply at once. The holder's other connections may be waiting for it.
    if (canSharePacket && !steps.needsOwnRoundTrip)
      wire.sendAhead(sql, !isOutsideTransaction, answered);
    else void wire.roundTrip(sql).then(answered);
  }

  /** Outside a transaction a failed step has done no harm, so the query can be tried again. */
  private async retryOrRefuse(
    error: PgError,
    steps: Steps,
    pending: PendingQuery,
    database: DatabaseStatus,
  ): Promise<void> {
    const { wire } = this;
    const rows = steps.statement?.rows;
    this.hasWrappingTransaction = pending.hasClaimed = false;
    if (pending.isOutsideTransaction && wire.status !== 'I') await wire.roundTrip(['ROLLBACK']);
    if (database.is !== 'ready' || !rows || wire.isClosed) return this.refuse(error);
    const mayRetry = pending.isOutsideTransaction && ++this.failures <= rows.length + 2;
    const { mayWrite } = pending.traits;
    const refusal = await errorAfterFailure(error, rows, database.table, mayRetry, mayWrite);
    return refusal ? this.refuse(refusal) : this.advance(pending);
  }

  private async refuse(error: Error): Promise<void> {
    await (this.wire.status === 'T' ? this.wire.roundTrip([ABORT]) : undefined);
    this.fail(error);
  }

  private letThrough(): void {
    if (!this.pending?.traits.mayWriteUnchecked) this.submission.queryContext?.done();
    if (this.isSubmitted || this.submit()) this.wire.sendBuffered();
  }

  private submit(): boolean {
    this.isSubmitted = true;
    const error = this.submission.submit();
    if (error) queueMicrotask(() => this.fail(error));
    return !error;
  }

  /** Fails a query that has not run. What pg writes in response is dropped with the buffered bytes. */
  private fail(error: Error): void {
    if (this.wire.isClosed) return;
    this.emitToClient('errorMessage', error);
    this.wire.buffered = undefined;
    this.finish();
  }

  private finish(): void {
    const { wire } = this;
    if (this.hasWrappingTransaction && wire.status !== 'I') {
      // After an error this rolls back.
      return void wire.roundTrip(['COMMIT']).then(({ error }) => {
        if (error) this.fail(error);
        else this.finish();
      });
    }
    const ready = { name: 'readyForQuery', length: 5, status: wire.status } as unknown as Message;
    this.state.track('readyForQuery', ready);
    this.submission.queryContext?.done();
    this.onEnd(() => this.emitToClient('readyForQuery', ready));
  }

  /** The locks that the query was made beneath, and those that its transaction was begun beneath. */
  private locks(): FencedLocks | undefined {
    const { queryContext } = this.submission;
    const { lockContext } = this.transaction;
    const own = queryContext?.locks;
    if (lockContext === queryContext?.lockContext) return own;
    const other = fencedLocksIn(lockContext);
    if (!own || !other) return own ?? other;
    return {
      running: [...own.running, ...other.running],
      kept: [...own.kept, ...other.kept],
      lost: own.lost ?? other.lost,
    };
  }

  private explain(error: PgError): Error {
    const { refusal } = this.transaction;
    if (refusal && error.code === READ_ONLY_TRANSACTION) return refusal(error);
    if (this.hasWrappingTransaction && error.code === INVALID_TRANSACTION_TERMINATION) {
      error.message +=
        ': beneath a fenced lock a routine may not commit, since what follows could not be checked. ' +
        'Give the lock { fenced: false }.';
    }
    return error;
  }

  /** Callbacks and events run where the query was made, so that the statements they make are beneath its locks. */
  private emitToClient(event: string, message: unknown): void {
    const { queryContext, query } = this.submission;
    // Entering a context is slow, and needless before the end unless the app listens for rows.
    const isEnd = event === 'readyForQuery' || event === 'errorMessage';
    if (!isEnd && query.listenerCount?.('row') === 0) this.wire.emitToClient(event, message);
    else runInContext(queryContext?.lockContext, () => this.wire.emitToClient(event, message));
  }
}
