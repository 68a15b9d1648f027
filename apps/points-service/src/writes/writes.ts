import { AsyncLocalStorage } from 'node:async_hooks';
import { HttpException, Injectable } from '@nestjs/common';
import type { Selectable, Transaction } from 'kysely';
import {
  LockBusyError,
  LockLostError,
  LockUnavailableError,
  RedisLockService,
} from 'nestjs-with-lock';
import { Database } from '../database/database.js';
import { DatabaseUnavailableError } from '../database/guarded-pool.js';
import type { Tables } from '../database/tables.js';
import { Refusal } from '../http/errors.js';

type Receipt = Selectable<Tables['receipts']>;
type KeyedRequest = Pick<Receipt, 'key' | 'fingerprint'>;

interface Write {
  readonly request: KeyedRequest | undefined;
  /** Its answer, once its transaction has committed. */
  committed?: object;
}

/** Commits each request's rows together, and at most once for an idempotency key. */
@Injectable()
export class Writes {
  private readonly current = new AsyncLocalStorage<Write>();

  constructor(
    private readonly db: Database,
    private readonly locks: RedisLockService,
  ) {}

  /** Handles a request that may write, with its idempotency key if it has one. */
  async answer(
    request: KeyedRequest | undefined,
    handle: () => Promise<unknown>,
  ): Promise<unknown> {
    this.db.assertAvailable();
    const write: Write = { request };
    try {
      return await this.current.run(write, () => (request ? this.once(request, handle) : handle()));
    } catch (error) {
      // A lock can be lost after the commit. A client that got that error would try again, and pay twice.
      if (write.committed) return write.committed;
      // A repeat may have overtaken this attempt after a lost lock, or a commit's reply was lost.
      const receipt = request && (await this.findReceipt(request));
      if (receipt) return replay(receipt, request);
      // The fence asks PostgreSQL for each holder, so an outage there first shows as the lock's error.
      if (error instanceof LockUnavailableError || error instanceof LockBusyError)
        await this.db.ping();
      throw outageBehind(error) ?? error;
    }
  }

  /**
   * Runs a request's one transaction. What `work` returns must be the request's answer: it is
   * stored as the receipt in the same commit, and a second receipt for a key rolls everything back.
   */
  async commit<T extends object>(work: (trx: Transaction<Tables>) => Promise<T>): Promise<T> {
    const write = this.current.getStore();
    const committed = await this.db.transaction().execute(async (trx) => {
      const answer = await work(trx);
      if (write?.request) {
        const receipt = { ...write.request, body: JSON.stringify(answer) };
        await trx.insertInto('receipts').values(receipt).execute();
      }
      return answer;
    });
    if (write) write.committed = committed;
    return committed;
  }

  /** Gives the key's first answer. The lock makes a simultaneous repeat wait for that answer. */
  private async once(request: KeyedRequest, handle: () => Promise<unknown>): Promise<unknown> {
    // Looking before locking lets a settled request be repeated while Redis is away.
    const settled = await this.findReceipt(request);
    if (settled) return replay(settled, request);

    return this.locks.withLock(
      `idempotency:${request.key}`,
      async () => {
        const receipt = await this.findReceipt(request);
        return receipt ? replay(receipt, request) : this.attempt(request, handle);
      },
      { name: 'idempotency' },
    );
  }

  private async attempt(request: KeyedRequest, handle: () => Promise<unknown>): Promise<unknown> {
    try {
      return await handle();
    } catch (error) {
      if (error instanceof Refusal) await this.keepRefusal(request, error);
      throw error;
    }
  }

  private async keepRefusal(request: KeyedRequest, refusal: Refusal): Promise<void> {
    const body = JSON.stringify(refusal.getResponse());
    await this.db
      .insertInto('receipts')
      .values({ ...request, refusalStatus: refusal.getStatus(), body })
      .onConflict((conflict) => conflict.doNothing())
      .execute();
  }

  private findReceipt({ key }: KeyedRequest): Promise<Receipt | undefined> {
    return this.db.selectFrom('receipts').selectAll().where('key', '=', key).executeTakeFirst();
  }
}

/** A lost lock hides the work's own error. An outage must show, since its commit may have succeeded. */
function outageBehind(error: unknown): DatabaseUnavailableError | undefined {
  if (error instanceof LockLostError) return outageBehind(error.cause);
  return error instanceof DatabaseUnavailableError ? error : undefined;
}

function replay(receipt: Receipt, request: KeyedRequest): object {
  if (receipt.fingerprint !== request.fingerprint) {
    throw new Refusal('IDEMPOTENCY_KEY_REUSED', 'This Idempotency-Key belongs to another request');
  }
  const body: object = JSON.parse(receipt.body);
  if (receipt.refusalStatus !== null) throw new HttpException(body, receipt.refusalStatus);
  return body;
}
