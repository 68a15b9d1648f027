import { AsyncResource } from 'node:async_hooks';
import { atMost } from '../../at-most.js';
import type { PgClient, PgError } from '../pg-shapes.js';
import type { Stake } from '../stake.js';
import type { TableName } from '../table.js';
import { Claimer } from './claimer.js';
import { Line } from './line.js';
import { Upkeep } from './upkeep.js';
import type { User } from './user.js';

/**
 * How a user leaves. A pool that has ended is done with the database. A lone client may belong to the
 * pool of an ORM, which closes idle clients and opens others later.
 */
export type Leaving = 'pool ended' | 'client ended' | 'client broke';

interface Claiming {
  readonly done: Promise<boolean>;
  readonly onBlocked: (() => void)[];
}

/** How long locks are still claimed in a database after its last lone client has left. */
const REMEMBERED_FOR = 600_000;
const IDLE_TIMEOUT = 10_000;
const CLOSE_PATIENCE = 1000;
const INSPECT_PERIOD = 1000;
/** The login is wrong, or the database is gone. */
const TURNED_AWAY = /^(28|3D)/;

/** Timers and sockets must not keep, or run in, the async context of whichever call came first. */
const ownContext = new AsyncResource('LockFence');

/** One database that the app reaches through a fenced driver, and this process's rows in it. */
export class Database {
  private readonly users = new Set<User>();
  private latestUser: User;
  private left: { readonly at: number; readonly how: Leaving } | undefined;
  private readonly line: Line;
  private readonly claimer: Claimer;
  private readonly upkeep: Upkeep;
  private readonly claims = new WeakMap<Stake, Claiming | 'claimed'>();
  private idleTimer: NodeJS.Timeout | undefined;
  private inspectedAt = -Infinity;

  /** @param forget Takes it off the list of databases. */
  constructor(
    readonly name: string,
    table: TableName,
    firstUser: User,
    private readonly forget: () => void,
  ) {
    const newClient = (): PgClient => this.latestUser.newClient();
    this.latestUser = firstUser;
    this.line = new Line(newClient, table);
    this.claimer = new Claimer(this.line);
    this.upkeep = new Upkeep(this.line, newClient, () => this.closeSoon());
  }

  /** Nothing before the first claim, or if the server is read-only. */
  get table(): string | undefined {
    return this.line.findings?.table;
  }

  /** Whether no pooler is in between. */
  get isDirect(): boolean {
    return this.line.findings?.isDirect === true;
  }

  join(user: User): void {
    this.users.add(user);
    this.latestUser = user;
    this.left = undefined;
    // A replica is not asked for each lock, so a new connection may be our first sign of a promotion.
    if (this.line.isReadOnly) this.inspectAgain();
  }

  /** Gives a promise if it was the last user. That resolves once our connections have closed. */
  leave(user: User, how: Leaving): Promise<void> | undefined {
    if (!this.users.delete(user) || this.users.size > 0) return undefined;
    this.left = { at: performance.now(), how };
    if (how === 'pool ended') this.forget();
    return ownContext.runInAsyncScope(() => atMost(CLOSE_PATIENCE, this.windDown(how)));
  }

  /** Whether the holders of an app that was made at that time must claim here before they begin. */
  concerns(appSince: number): boolean {
    const { left } = this;
    const isForgotten = left !== undefined && performance.now() - left.at > REMEMBERED_FOR;
    if (isForgotten) this.forget();
    return !isForgotten && !this.line.isReadOnly && (!left || left.at > appSince);
  }

  outage(): PgError | undefined {
    return this.line.outage();
  }

  /** Forgets a database that fails and that the app may well have done with. Says whether it did. */
  forgives(error: PgError): boolean {
    if (!this.left) return false;
    if (this.left.how === 'client broke' && !TURNED_AWAY.test(error.code ?? '')) return false;
    this.forget();
    return true;
  }

  /** Whether a statement beneath the stake must wait for `claim` first. */
  lacks(stake: Stake): boolean {
    return this.claims.get(stake) !== 'claimed' && !this.line.isReadOnly && stake.isWanted;
  }

  /** Resolves to whether the stake has its row. Calls that share a stake share its claim. */
  claim(stake: Stake, onBlocked: () => void): Promise<boolean> {
    const known = this.claims.get(stake);
    if (known === 'claimed') return Promise.resolve(true);
    if (known) {
      known.onBlocked.push(onBlocked);
      return known.done;
    }
    const listeners = [onBlocked];
    const done = ownContext.runInAsyncScope(() => this.claimAnew(stake, listeners));
    this.claims.set(stake, { done, onBlocked: listeners });
    return done;
  }

  /** Has the next `claim` look at the row again. */
  doubt(stake: Stake): void {
    this.claims.delete(stake);
  }

  /** For when the app's connections may lead to another server than ours does, as after a failover. */
  inspectAgain(): void {
    const now = performance.now();
    if (now - this.inspectedAt < INSPECT_PERIOD) return;
    this.inspectedAt = now;
    ownContext.runInAsyncScope(() => {
      this.line.reconnect();
      this.upkeep.start();
    });
  }

  private async claimAnew(stake: Stake, onBlocked: readonly (() => void)[]): Promise<boolean> {
    let isClaimed = false;
    clearTimeout(this.idleTimer);
    try {
      isClaimed = await this.claimer.claim(stake, () => onBlocked.forEach((tell) => tell()));
      return isClaimed;
    } finally {
      if (isClaimed) {
        this.claims.set(stake, 'claimed');
        this.upkeep.add(stake);
      } else {
        this.claims.delete(stake);
        this.upkeep.start();
      }
    }
  }

  private async windDown(how: Leaving): Promise<void> {
    await this.upkeep.windDown();
    if (how === 'pool ended') this.upkeep.stop();
    await this.line.close();
  }

  /** Our connection stays open while one of the app's does, since a new one might need a fresher login than we have. */
  private closeSoon(): void {
    const close = (): void => {
      const isInUse = [...this.users].some(({ kind }) => kind === 'client');
      if (isInUse && !this.line.isReadOnly) this.closeSoon();
      else void this.line.close();
    };
    clearTimeout(this.idleTimer);
    this.idleTimer = setTimeout(close, this.left ? 0 : IDLE_TIMEOUT).unref();
  }
}
