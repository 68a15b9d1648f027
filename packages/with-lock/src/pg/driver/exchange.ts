import { ignore } from '../../common/ignore.js';
import { locksOver, type Locks } from '../../lock/guard/locks-over.js';
import type { Findings } from '../database/findings.js';
import type { PgError, Submittable } from '../wire/pg-shapes.js';
import { nextSteps, type Passage, type Steps } from '../protocol/passage.js';
import { judge } from '../protocol/refusals.js';
import type { Transaction } from '../protocol/transaction.js';
import { readMessages } from '../statements/messages.js';
import { planOf } from '../statements/plan.js';
import type { Message, Reply, Wire } from '../wire/wire.js';
import type { Backend } from './backend.js';
import { inFrame, type Origin } from './origin.js';

/** One query of the app, which is next on its connection. */
export interface Submission {
  readonly query: Submittable;
  readonly origin: Origin | undefined;
  /** Has it write its messages. */
  submit(): Error | null | undefined;
}

/** A `COPY` stream may take the socket over as it is submitted, and our replies with it. */
const TAKES_SOCKET = /\bcopy\b/i;
const READ_ONLY_TRANSACTION = '25006';
const INVALID_TRANSACTION_TERMINATION = '2D000';
/** It fails, and so leaves the transaction as a refusal by the server would. */
const ABORT = `SELECT 'the fence has refused a statement'::int`;

/** Holds one query back until the fence lets it pass, and then shows the client only the replies to that query. */
export class Exchange {
  private readonly wire: Wire;
  private isSubmitted = false;
  /** Whether the query can go in one packet with our statements. */
  private mayFollow = false;
  /** We have put a transaction around the query, and must end it. */
  private isEnclosed = false;
  private passage: Passage | undefined = undefined;
  private failures = 0;

  /** @param onEnd Must call its argument, which tells the client that the connection is ready again. */
  constructor(
    private readonly submission: Submission,
    private readonly transaction: Transaction,
    private readonly backend: Backend,
    private readonly onEnd: (tellClient: () => void) => void,
  ) {
    this.wire = backend.wire;
  }

  start(): void {
    const { wire, backend } = this;
    const { query } = this.submission;
    wire.hold();
    // All others are submitted at once, as on plain pg. A cursor could not be closed otherwise.
    const takesSocket = 'pipe' in query && TAKES_SOCKET.test(String(query.text));
    if (!takesSocket && !this.submit()) return;
    const { text, mayFollow } = takesSocket
      ? { text: String(query.text), mayFollow: false }
      : readMessages(wire.held ?? [], wire.connection.parsedStatements);
    this.mayFollow = mayFollow;
    if (backend.sweep) void backend.sweep.then(() => this.begin(text));
    else this.begin(text);
  }

  hear(event: string, message: Message): void {
    if (event === 'readyForQuery') this.conclude();
    else this.tell(event, event === 'errorMessage' ? this.explain(message) : message);
  }

  private begin(text: string): void {
    const { backend, transaction } = this;
    const { status, backslashesEscape } = this.wire;
    const isOutside = status === 'I';
    const locks = this.locks();
    const plan = locks && planOf(text, backslashesEscape);
    if (status === 'E' && plan?.endsFirst && plan.mayWrite) {
      void this.refuse(
        new Error("The fence can't check this text. Send its rollback by itself first."),
      );
    } else if (
      locks &&
      plan &&
      status !== 'E' &&
      (plan.touchesData || (plan.begins && isOutside))
    ) {
      const { hasSnapshot } = backend;
      this.passage = { locks, plan, transaction, isOutside, hasSnapshot, hasClaimed: false };
      this.advance(this.passage);
    } else if (backend.mustInspectBefore(text)) {
      void backend
        .inspect()
        .catch(ignore)
        .then(() => this.release());
    } else this.release();
  }

  private advance(passage: Passage, findings = this.backend.known): void {
    const refuse = (error: Error): Promise<void> => this.refuse(error);
    if (!findings)
      return void this.backend.inspect().then((found) => this.advance(passage, found), refuse);
    try {
      const next = nextSteps(passage, findings);
      if ('then' in next) next.then(() => this.advance(passage, findings), refuse);
      else this.send(next, passage, findings);
    } catch (error) {
      void refuse(error as Error);
    }
  }

  private send(steps: Steps, passage: Passage, findings: Findings): void {
    const { wire, mayFollow } = this;
    const { isOutside, plan } = passage;
    if (steps.sql.length === 0) return this.release();
    // A routine could commit, and go on unchecked. In a transaction block it can't.
    this.isEnclosed = isOutside && steps.isInside === true && (plan.mayCommit || !mayFollow);
    const sql = this.isEnclosed ? ['BEGIN', ...steps.sql] : steps.sql;
    const answered = (reply: Reply): void => {
      steps.request?.answered(reply);
      if (reply.error) void this.mend(reply.error, steps, passage, findings);
      else if (steps.goFirst) this.advance(passage, findings);
      else this.release();
    };
    // In a transaction, the holder's other connections may be waiting to hear of this claim.
    if (mayFollow && !steps.goFirst) wire.sendAhead(sql, !isOutside, answered);
    else void wire.ask(sql).then(answered);
  }

  /** Outside a transaction a failed step has done no harm, so the query can be tried again. */
  private async mend(
    error: PgError,
    steps: Steps,
    passage: Passage,
    findings: Findings,
  ): Promise<void> {
    const { wire } = this;
    const entries = steps.request?.entries;
    this.isEnclosed = passage.hasClaimed = false;
    if (passage.isOutside && wire.status !== 'I') await wire.ask(['ROLLBACK']);
    if (findings.is !== 'ready' || !entries || wire.isClosed) return this.refuse(error);
    const mayRetry = passage.isOutside && ++this.failures <= entries.length + 2;
    const refusal = await judge(error, entries, findings.table, mayRetry, passage.plan.mayWrite);
    return refusal ? this.refuse(refusal) : this.advance(passage);
  }

  private async refuse(error: Error): Promise<void> {
    await (this.wire.status === 'T' ? this.wire.ask([ABORT]) : undefined);
    this.fail(error);
  }

  private release(): void {
    if (!this.passage?.plan.outrunsCheck) this.submission.origin?.arrived();
    if (this.isSubmitted || this.submit()) this.wire.release();
  }

  private submit(): boolean {
    this.isSubmitted = true;
    const error = this.submission.submit();
    if (error) queueMicrotask(() => this.fail(error));
    return !error;
  }

  /** Fails a query that has not run. Whatever it writes in answer to that is dropped with the rest. */
  private fail(error: Error): void {
    if (this.wire.isClosed) return;
    this.tell('errorMessage', error);
    this.wire.held = undefined;
    this.conclude();
  }

  private conclude(): void {
    const { wire } = this;
    if (this.isEnclosed && wire.status !== 'I') {
      // After an error this rolls back.
      return void wire.ask(['COMMIT']).then(({ error }) => {
        if (error) this.fail(error);
        else this.conclude();
      });
    }
    const ready = { name: 'readyForQuery', length: 5, status: wire.status } as unknown as Message;
    this.backend.note('readyForQuery', ready);
    this.submission.origin?.arrived();
    this.onEnd(() => this.tell('readyForQuery', ready));
  }

  /** Those that it was made beneath, and those that its transaction was begun beneath. */
  private locks(): Locks | undefined {
    const { origin } = this.submission;
    const { frame } = this.transaction;
    const [own, other] = [origin?.locks, frame === origin?.frame ? undefined : locksOver(frame)];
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
    if (this.isEnclosed && error.code === INVALID_TRANSACTION_TERMINATION) {
      error.message +=
        ': beneath a fenced lock a routine may not commit, since what follows could not be checked. ' +
        'Give the lock { fenced: false }.';
    }
    return error;
  }

  /** Callbacks and events run where the query was made, so that the statements they make are beneath its locks. */
  private tell(event: string, message: unknown): void {
    const { origin, query } = this.submission;
    // Entering a context is slow, and needless before the end unless the app listens for rows.
    const isEnd = event === 'readyForQuery' || event === 'errorMessage';
    if (!isEnd && query.listenerCount?.('row') === 0) this.wire.passOn(event, message);
    else inFrame(origin?.frame, () => this.wire.passOn(event, message));
  }
}
