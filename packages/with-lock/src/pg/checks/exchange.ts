import { LockLostError } from '../../errors.js';
import { context } from '../../lock/call/context.js';
import type { Pass } from '../../lock/guard/guard.js';
import { passesOver } from '../../lock/guard/passes-over.js';
import { quoteKeys } from '../../text.js';
import type { Part } from '../guard.js';
import { guard } from '../guard.js';
import type { PgError, PgQuery, Submittable } from '../pg-shapes.js';
import { checkSql, isAbout, verdictOf } from './check.js';
import { clearanceFor } from './clearance.js';
import { kindOf, touchesData } from './kinds.js';
import { splitStatements } from './lexer.js';
import type { Origin } from './origin.js';
import type { Checkpoint, Statement } from './plan.js';
import { checkpointsOf, SplicedText } from './plan.js';
import type { Transaction } from './transaction.js';
import type { Message, Wire } from './wire.js';
import { REPLIES } from './wire.js';

/** One query of the app, whose turn on its connection has come. */
export interface Submission {
  readonly query: Submittable;
  /** Whether it is pg's own kind. A cursor or a stream may read the socket itself. */
  readonly isPlain: boolean;
  readonly origin: Origin;
  /** Sends it as pg would have. */
  send(): Error | null | undefined;
}

interface Check {
  readonly parts: readonly Part[];
  readonly sql: readonly string[];
}

/** After these, a transaction may no longer have the rows that it had locked. */
const UNLOCKING_TAGS = new Set<unknown>(['COMMIT', 'ROLLBACK', 'RELEASE', 'PREPARE TRANSACTION']);
const INVALID_TRANSACTION_TERMINATION = '2D000';
/** No row has it. */
const NO_ROW = '0'.repeat(32);

/** Sends one query with the checks that it needs, and shows the client only the replies to the query. */
export class Exchange {
  private readonly passes: readonly Pass[];
  /** For each statement that is sent, by its number, the check that it is a part of. */
  private readonly ours = new Map<number, Check>();
  private answered = 0;
  private spliced: SplicedText | undefined = undefined;
  /** We have put a transaction around the query, and must end it. */
  private isEnclosed = false;
  private hasFailed = false;
  private isChecked = false;

  /** @param onEnd Called just before the client hears that the connection is ready again. */
  constructor(
    private readonly submission: Submission,
    private readonly transaction: Transaction,
    private readonly wire: Wire,
    private readonly onEnd: (tellClient: () => void) => void,
  ) {
    const { frame, passes } = submission.origin;
    const isElsewhere = transaction.frame !== undefined && transaction.frame !== frame;
    this.passes = isElsewhere
      ? [...new Set([...passes, ...passesOver(transaction.frame)])]
      : passes;
  }

  start(): void {
    const statements = this.passes.length > 0 ? this.readStatements() : [];
    if (!statements.some(({ kind }) => touchesData(kind))) return this.send([]);
    const clearance = clearanceFor(this.passes, this.transaction);
    if (!clearance) return this.sendChecked(statements);
    clearance.then(
      () => this.sendChecked(statements),
      (error: Error) => this.fail(error),
    );
  }

  hear(event: string | symbol, message: Message): void {
    const check = this.ours.get(this.answered);
    if (event === 'readyForQuery') return this.conclude();
    if (event === 'errorMessage') return this.tellError(this.explain(message, check));
    if (event === 'commandComplete') {
      this.answered++;
      if (check && this.ours.get(this.answered) !== check) this.passed(check);
      if (!check && UNLOCKING_TAGS.has(message.text)) this.transaction.checked.clear();
    }
    if (!check || !REPLIES.has(event)) this.tell(event, message);
  }

  private readStatements(): Statement[] {
    const { query } = this.submission;
    const text =
      query.text ?? query.cursor?.text ?? this.wire.connection.parsedStatements[query.name ?? ''];
    if (typeof text !== 'string') return [{ start: 0, kind: 'other' }];
    const statements = splitStatements(text, this.wire.backslashesEscape);
    return statements.map(({ start, tokens }) => ({ start, kind: kindOf(tokens) }));
  }

  private sendChecked(statements: readonly Statement[]): void {
    const { submission, transaction, wire } = this;
    const did = statements.some(({ kind }) => touchesData(kind) && kind !== 'read')
      ? 'wrote'
      : 'read';
    for (const pass of this.passes)
      if (transaction.calls.get(pass) !== 'wrote') transaction.calls.set(pass, did);

    const checks = checkpointsOf(statements, wire.status !== 'I').flatMap((point) => {
      const check = this.checkAt(point);
      return check ? { ...point, check } : [];
    });
    const [first] = checks;
    this.isChecked = first !== undefined;
    if (!first) return this.send([]);
    const { kind } = first.statement;
    if (kind === 'alone' && statements.length === 1) return this.checkFirst(first.check, false);
    const isOutside = wire.status === 'I';
    if (!submission.isPlain) return this.checkFirst(first.check, isOutside);
    if ((submission.query as PgQuery).requiresPreparation()) {
      // A procedure could commit, and go on unchecked. In a transaction block it can't.
      if (kind === 'routine' && isOutside) return this.checkFirst(first.check, true);
      first.check.sql.forEach((_, index) => this.ours.set(index, first.check));
      return this.send(first.check.sql);
    }
    for (const { index, check } of checks)
      check.sql.forEach(() => this.ours.set(index + this.ours.size, check));
    const inserts = checks.map(({ statement, check }) => ({
      at: statement.start,
      sql: `${check.sql.join(';')};`,
    }));
    this.sendSpliced(inserts);
  }

  private checkAt({ statement, isAfresh }: Checkpoint): Check | undefined {
    const { transaction } = this;
    const due = new Map<unknown, Part>();
    for (const part of this.passes.flatMap((pass) => guard.partsOf(pass))) {
      if (isHandedOver(part)) due.set(part, part);
      else if (isAfresh || !transaction.checked.has(part.stake)) due.set(part.stake, part);
    }
    if (due.size === 0) return undefined;
    const parts = [...due.values()];
    for (const { stake } of parts) transaction.need(stake);
    const expected = parts.map((part) =>
      isHandedOver(part) ? { row: NO_ROW, token: part.stake.token } : part.stake,
    );
    return {
      parts,
      sql: checkSql(expected, transaction.database.table, statement.kind === 'write'),
    };
  }

  /** Takes a round trip more. It is for what can't share a message with the check. */
  private checkFirst(check: Check, encloses: boolean): void {
    this.isEnclosed = encloses;
    this.wire.ask([...(encloses ? ['BEGIN'] : []), ...check.sql].join(';'), (error) => {
      if (error) return this.fail(this.explain(error, check));
      if (this.wire.status !== 'I') {
        this.passed(check);
        this.submission.origin.arrived();
      }
      this.send([]);
    });
  }

  private sendSpliced(inserts: readonly { at: number; sql: string }[]): void {
    const { query } = this.submission;
    const { text } = query;
    this.spliced = new SplicedText(String(text), inserts);
    query.text = this.spliced.text;
    this.send([]);
    query.text = text;
  }

  private send(ahead: readonly string[]): void {
    const error = this.wire.sendAhead(ahead, () => this.submission.send());
    if (error) this.fail(error);
  }

  /** Fails a query that was not sent. The server's answer to the Sync lets the client go on. */
  private fail(error: Error): void {
    const { wire } = this;
    const { listener } = wire;
    wire.listener = (event, message) => {
      if (event !== 'readyForQuery') {
        if (event !== 'errorMessage' && !REPLIES.has(event)) this.tell(event, message);
        return;
      }
      wire.listener = listener;
      this.tellError(error);
      this.conclude();
    };
    wire.connection.sync();
  }

  private passed({ parts }: Check): void {
    for (const { stake } of parts) this.transaction.checked.add(stake);
  }

  private conclude(): void {
    const { wire } = this;
    if (this.isEnclosed && wire.status !== 'I') {
      // After an error this rolls back.
      return wire.ask('COMMIT', (error) => {
        if (error && !this.hasFailed) this.tellError(error);
        this.conclude();
      });
    }
    this.submission.origin.arrived();
    this.onEnd(() => this.tell('readyForQuery', { name: 'readyForQuery', status: wire.status }));
  }

  /** Loses the lock if the error is a refusal, and gives the error that the app is to see. */
  private explain(error: PgError, check: Check | undefined): Error {
    const verdict = check && verdictOf(error);
    if (verdict) {
      const stale = check.parts.filter(({ stake }) => isAbout(verdict, stake));
      if (!stale.some(isHandedOver)) for (const { stake } of stale) stake.lose(verdict.reason);
      this.transaction.database.doubtReadOnly();
      const keys = stale.map(({ stake }) => stake.key);
      const detail = `The lock on ${quoteKeys(keys)} is lost: ${verdict.reason}.`;
      return new LockLostError({ keys, detail, cause: error });
    }
    if (this.spliced && error.position)
      error.position = String(this.spliced.originalPosition(Number(error.position)));
    if (this.isChecked && error.code === INVALID_TRANSACTION_TERMINATION) {
      error.message +=
        ': beneath a fenced lock a routine may not commit, since what follows could not be checked. ' +
        'Give the lock { fenced: false }.';
    }
    return error;
  }

  private tellError(error: Error): void {
    this.hasFailed = true;
    this.tell('errorMessage', error);
  }

  /** Callbacks and events run where the query was made, so that the statements they make are beneath its locks. */
  private tell(event: string | symbol, message: unknown): void {
    const { frame } = this.submission.origin;
    if (frame) context.run(frame, this.wire.passOn, event, message);
    else this.wire.passOn(event, message);
  }
}

function isHandedOver({ stake, handOvers }: Part): boolean {
  return stake.handOvers !== handOvers;
}
