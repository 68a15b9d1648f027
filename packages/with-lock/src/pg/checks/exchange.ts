import { context } from '../../lock/call/context.js';
import type { Pass } from '../../lock/guard/guard.js';
import { passesOver, type Passes } from '../../lock/guard/passes-over.js';
import type { PgError, PgQuery, Submittable } from '../pg-shapes.js';
import { Check } from './check.js';
import { clearanceFor } from './clearance.js';
import { touchesData } from './kinds.js';
import type { Origin } from './origin.js';
import { checkpointsOf, statementsOf, type Checkpoint, type Statement } from './plan.js';
import { SplicedText } from './spliced-text.js';
import type { Transaction } from './transaction.js';
import { REPLIES, type Message, type Wire } from './wire.js';

/** One query of the app, which is next on its connection. */
export interface Submission {
  readonly query: Submittable;
  /** Whether it is pg's own kind. A cursor or a stream may read the socket itself. */
  readonly isPlain: boolean;
  /** Whether the driver made it, so that the app hears only of its end. */
  readonly isHidden: boolean;
  readonly origin: Origin;
  /** Sends it as pg would have. */
  send(): Error | null | undefined;
}

interface Planned {
  readonly point: Checkpoint;
  readonly check: Check;
}

const INVALID_TRANSACTION_TERMINATION = '2D000';

/** Sends one query with the checks that it needs, and shows the client only the replies to the query. */
export class Exchange {
  /** The calls that it is beneath. */
  private readonly passes: Passes;
  /** For each statement that is sent, by its number, the check that it is a part of. */
  private readonly ours = new Map<number, Check>();
  private answered = 0;
  private spliced: SplicedText | undefined = undefined;
  /** We have put a transaction around the query, and must end it. */
  private isEnclosed = false;

  /** @param onEnd Must call its argument, which tells the client that the connection is ready again. */
  constructor(
    private readonly submission: Submission,
    private readonly transaction: Transaction,
    private readonly wire: Wire,
    private readonly onEnd: (tellClient: () => void) => void,
  ) {
    const { frame, passes } = submission.origin;
    const begunIn = transaction.frame;
    const isElsewhere = begunIn !== undefined && begunIn !== frame;
    this.passes = isElsewhere ? union(passes, passesOver(begunIn)) : passes;
  }

  start(): void {
    const { submission, transaction, wire } = this;
    const { held, kept } = this.passes;
    const statements = held.length + kept.length > 0 ? statementsOf(submission.query, wire) : [];
    if (!statements.some(({ kind }) => touchesData(kind))) return this.sendUnchecked();
    const unchecked = transaction.uncheckedOf(this.passes);
    const clearance = clearanceFor(unchecked, transaction);
    if (!clearance) return this.sendChecked(statements, unchecked);
    clearance.then(
      () => this.sendChecked(statements, unchecked),
      (error: Error) => this.fail(error),
    );
  }

  hear(event: string | symbol, message: Message): void {
    const check = this.ours.get(this.answered);
    if (event === 'readyForQuery') return this.conclude();
    if (event === 'errorMessage')
      return this.tell(event, check?.failed(message) ?? this.explain(message));
    if (event === 'commandComplete') {
      this.answered++;
      if (!check) this.transaction.completed(message.text);
      else if (this.ours.get(this.answered) !== check) check.passed();
    }
    if (!check || !REPLIES.has(event)) this.tell(event, message);
  }

  private sendChecked(statements: readonly Statement[], unchecked: readonly Pass[]): void {
    const { submission, transaction, wire } = this;
    const isOutside = wire.status === 'I';
    for (const pass of unchecked) transaction.calls.add(pass);
    transaction.mayHaveWritten ||= statements.some(
      ({ kind }) => touchesData(kind) && kind !== 'read',
    );

    const planned: Planned[] = [];
    for (const point of checkpointsOf(statements, !isOutside)) {
      const due = point.isAfresh ? [...this.passes.held, ...this.passes.kept.flat()] : unchecked;
      if (due.length > 0) planned.push({ point, check: new Check(due, transaction, point.kind) });
    }
    if (!planned[0]) return this.sendUnchecked();
    const { point, check } = planned[0];
    if (point.kind === 'alone' && statements.length === 1) return this.checkFirst(check, false);
    if (!submission.isPlain) return this.checkFirst(check, isOutside);
    const query = submission.query as PgQuery;
    if (typeof query.text === 'string' && !query.requiresPreparation())
      return this.sendSpliced(query, query.text, planned);
    // A procedure could commit, and go on unchecked. In a transaction block it can't.
    if (point.kind === 'routine' && isOutside) return this.checkFirst(check, true);
    this.sendBehind(check);
  }

  /** The messages before one Sync are one transaction, and go out in one packet. */
  private sendBehind(check: Check): void {
    const { stream } = this.wire.connection;
    stream.cork?.();
    try {
      this.expect(check, 0, check.sendAhead(this.wire));
      this.send();
    } finally {
      stream.uncork?.();
    }
  }

  /** Takes a round trip more. It is for what can't share a message with its check. */
  private checkFirst(check: Check, encloses: boolean): void {
    this.isEnclosed = encloses;
    this.wire.ask([...(encloses ? ['BEGIN'] : []), ...check.statements()].join(';'), (error) => {
      if (error) return this.fail(check.failed(error) ?? error);
      if (this.wire.status !== 'I') {
        check.passed();
        this.submission.origin.arrived();
      }
      this.send();
    });
  }

  /** The statements of one text are one transaction, unless they say otherwise. */
  private sendSpliced(query: PgQuery, text: string, planned: readonly Planned[]): void {
    const inserts = planned.map(({ point, check }) => {
      const statements = check.statements();
      this.expect(check, point.index, statements.length);
      return { at: point.start, sql: `${statements.join(';')};` };
    });
    this.spliced = new SplicedText(text, inserts);
    query.text = this.spliced.text;
    this.send();
    query.text = text;
  }

  /** Notes that so many statements of a check come before the query's statement with that index. */
  private expect(check: Check, index: number, statements: number): void {
    while (statements-- > 0) this.ours.set(index + this.ours.size, check);
  }

  /** The lock need not be kept for it, as for a cursor that the work returns. */
  private sendUnchecked(): void {
    this.submission.origin.arrived();
    this.send();
  }

  private send(): void {
    const error = this.submission.send();
    if (error) this.fail(error);
  }

  /** Fails a query that was not sent, and lets the client go on. */
  private fail(error: Error): void {
    this.wire.ask(this.isEnclosed ? 'ROLLBACK' : undefined, () => {
      this.tell('errorMessage', error);
      this.conclude();
    });
  }

  private conclude(): void {
    const { wire } = this;
    if (this.isEnclosed && wire.status !== 'I') {
      // After an error this rolls back.
      return wire.ask('COMMIT', (error) => {
        if (error) this.tell('errorMessage', error);
        this.conclude();
      });
    }
    this.submission.origin.arrived();
    this.onEnd(() => this.tell('readyForQuery', { name: 'readyForQuery', status: wire.status }));
  }

  private explain(error: PgError): PgError {
    const { spliced } = this;
    if (spliced && error.position)
      error.position = String(spliced.originalPosition(Number(error.position)));
    if ((spliced || this.isEnclosed) && error.code === INVALID_TRANSACTION_TERMINATION) {
      error.message +=
        ': beneath a fenced lock a routine may not commit, since what follows could not be checked. ' +
        'Give the lock { fenced: false }.';
    }
    return error;
  }

  /** Callbacks and events run where the query was made, so that the statements they make are beneath its locks. */
  private tell(event: string | symbol, message: unknown): void {
    const { origin, isHidden } = this.submission;
    // Entering a context for each row is slow, and needless where the app can't listen for rows.
    if (origin.frame && !(isHidden && REPLIES.has(event)))
      context.run(origin.frame, this.wire.passOn, event, message);
    else this.wire.passOn(event, message);
  }
}

/** Checks drop what stands twice. */
function union(one: Passes, other: Passes): Passes {
  return { held: [...one.held, ...other.held], kept: [...one.kept, ...other.kept] };
}
