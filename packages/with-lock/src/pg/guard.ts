import type { Guard, GuardAnswer, GuardedKey, Pass } from '../lock/guard/guard.js';
import { guards } from '../lock/guard/guard.js';
import { describeError, quote } from '../text.js';
import type { Transaction } from './checks/transaction.js';
import type { Database } from './claims/database.js';
import { Databases } from './claims/databases.js';
import type { PgError } from './pg-shapes.js';
import { Stake } from './stake.js';

/** A call's part in a stake. */
export interface Part {
  readonly stake: Stake;
  /** If the stake has been handed over since, the call is stale, though the row has its token. */
  readonly handOvers: number;
}

/** Has each holder claim its keys in every fenced database of the process before its work starts. */
export class PostgresGuard implements Guard {
  readonly name = 'PostgreSQL';
  readonly databases = new Databases();
  /** The open transactions that have a stake. */
  readonly transactions = new Set<Transaction>();
  private readonly parts = new WeakMap<Pass, readonly Part[]>();
  private readonly latestByLease = new WeakMap<object, { stake: Stake; fence: number }>();

  admit(pass: Pass, answer: (answer: GuardAnswer) => void): void {
    // An idle connection may have died unnoticed, and the table may have been dropped.
    this.claimAll(pass, answer)
      .catch((error: unknown) =>
        pass.state === 'asking' ? this.claimAll(pass, answer) : Promise.reject(error),
      )
      .catch((cause: Error) => answer(pass.isReader ? ADMITTED : { kind: 'failed', cause }));
  }

  outage(appSince: number): Error | undefined {
    for (const database of this.databases.concerning(appSince)) {
      const cause = database.outage();
      if (cause) return cannotAsk(database, cause);
    }
    return undefined;
  }

  partsOf(pass: Pass): readonly Part[] {
    return this.parts.get(pass) ?? [];
  }

  /** Why a claim on the stake's row has to wait. */
  whyBlocked({ key, row }: Stake): string {
    const why = `a transaction of an earlier holder of ${quote(key)} is still open in PostgreSQL.`;
    if (this.transactionsOn(row).length === 0) return why;
    return `${why} It is one of this process. If it waits for this call, run it inside locks.scope().`;
  }

  private async claimAll(pass: Pass, answer: (answer: GuardAnswer) => void): Promise<void> {
    const stakes = pass.keys.map((key) => this.stakeFor(key, pass));
    const claims: Promise<boolean>[] = [];
    this.parts.set(
      pass,
      stakes.map((stake) => ({ stake, handOvers: stake.handOvers })),
    );
    for (const database of this.databases.concerning(pass.appSince)) {
      for (const stake of stakes) claims.push(this.claim(stake, database, answer));
    }
    try {
      const verdicts = claims.length === 1 ? [await claims[0]] : await Promise.all(claims);
      // Redis has said that a key is no longer ours, and the engine has heard that too.
      if (verdicts.includes(false) && !pass.isReader) throw new Error(OVERTAKEN);
    } catch (error) {
      // A claim that got no answer may yet arrive, so no work may ever run on its token.
      for (const stake of stakes) if (stake.state === 'new') stake.state = 'given up';
      throw error;
    }
    for (const stake of stakes) if (stake.state === 'new') stake.state = 'standing';
    answer(ADMITTED);
  }

  private claim(
    stake: Stake,
    database: Database,
    answer: (answer: GuardAnswer) => void,
  ): Promise<boolean> {
    const onBlocked = (): void =>
      answer({ kind: 'blocked', key: stake.key, why: this.whyBlocked(stake) });
    return database.claim(stake, onBlocked).then(
      (isClaimed) => isClaimed || database.table === undefined,
      (error: PgError) => {
        if (database.forgives(error)) return true;
        throw cannotAsk(database, error);
      },
    );
  }

  private stakeFor(key: GuardedKey, pass: Pass): Stake {
    const latest = this.latestByLease.get(key.lease);
    if (latest && latest.stake.state !== 'given up') {
      const areReaders = pass.isReader && latest.stake.isReaders;
      if (latest.fence === key.fence || areReaders) return latest.stake.share(key, pass);
    }
    const fresh = new Stake(key, pass);
    const stake = this.takeOver(fresh.row, pass)?.share(key, pass) ?? fresh;
    this.latestByLease.set(key.lease, { stake, fence: key.fence });
    return stake;
  }

  /**
   * A listener's transaction reads beneath its emitter's lock, and then takes the key itself. A new
   * claim would wait for that very transaction. But while it locks the row, no other holder can have
   * begun, so the call goes on with the token that is there.
   */
  private takeOver(row: string, pass: Pass): Stake | undefined {
    const [transaction, ...others] = this.transactionsOn(row);
    const scope = transaction?.frame?.scope;
    if (!scope || others.length > 0 || !pass.isWithin(scope)) return undefined;
    const locked = [...transaction.checked].flatMap((call) => this.partsOf(call));
    const stake = locked.find((part) => part.stake.row === row)?.stake;
    if (stake?.state !== 'standing' || stake.isWanted) return undefined;
    stake.handOvers++;
    for (const database of this.databases.concerning(pass.appSince))
      if (database !== transaction.database) database.doubt(stake);
    return stake;
  }

  private transactionsOn(row: string): Transaction[] {
    return [...this.transactions].filter(({ stakes }) => stakes.has(row));
  }
}

const ADMITTED: GuardAnswer = { kind: 'admitted' };
const OVERTAKEN = 'A later holder of the key has begun in PostgreSQL';

export function cannotAsk(database: Database, cause: PgError): Error {
  // A refused connection to a name with several addresses has a code, and no message.
  const message = `The fence could not ask ${database.name}: ${describeError(cause) || cause.code}`;
  return Object.assign(new Error(message, { cause }), { code: cause.code });
}

// An app can load the ESM and the CommonJS build at once. With two guards a holder would claim each
// row twice, and shut itself out.
const GUARD = Symbol.for('nestjs-with-lock:postgres');
const shared = globalThis as { [GUARD]?: PostgresGuard };
if (!shared[GUARD]) guards.push((shared[GUARD] = new PostgresGuard()));

/** It is there from the import on, so that a lock is known even if its work makes the first driver. */
export const guard: PostgresGuard = shared[GUARD];
