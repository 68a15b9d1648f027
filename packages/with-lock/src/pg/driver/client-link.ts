import type { Frame } from '../../lock/call/context.js';
import { Origin } from '../checks/origin.js';
import { Session } from '../checks/session.js';
import { Wire } from '../checks/wire.js';
import type { User } from '../claims/user.js';
import { guard } from '../guard.js';
import type { PgClient, Submittable } from '../pg-shapes.js';
import { handedOver, inFrame, type Driver } from './driver.js';

/** Ties one of the app's clients to its database, and leads the queries that need it through a session. */
export class ClientLink {
  private readonly session: Session;
  /** Queries for the session that are still in the client's queue. */
  private queued = 0;

  constructor(
    private readonly client: PgClient,
    private readonly user: User,
    private readonly driver: Driver,
  ) {
    const { connection } = client;
    const session = (this.session = new Session(new Wire(connection)));
    // Only a login that has worked counts, or a mistyped address would fail every lock from then on.
    connection.once('readyForQuery', () => {
      session.database = guard.databases.join(user, client, driver.table);
    });
    connection.once('end', () => {
      session.closed();
      void session.database?.leave(user, 'client broke');
    });
  }

  /** False for a query that may go straight to pg. */
  mustSee(frame: Frame | undefined): boolean {
    return this.isFollowed(frame) || this.client.pipeline === true;
  }

  watch(query: Submittable, frame: Frame | undefined, madeBy: 'the app' | 'the driver'): void {
    if (this.isFollowed(frame))
      this.follow(query, handedOver.origin ?? new Origin(frame), madeBy === 'the driver');
    else this.count(query);
    handedOver.origin = undefined;
  }

  /** Gives a promise if our own connections have to close too. */
  leave(): Promise<void> | undefined {
    // ORMs end a client that has failed, which is no sign that they have done with the database.
    const how = this.client._queryable === false ? 'client broke' : 'client ended';
    return this.session.database?.leave(this.user, how);
  }

  private isFollowed(frame: Frame | undefined): boolean {
    return frame !== undefined || this.queued > 0 || this.session.isFollowing;
  }

  private follow(query: Submittable, origin: Origin, isHidden: boolean): void {
    const { submit, handleError } = query;
    const isPlain = query instanceof this.driver.pg.Query;
    let isQueued = true;
    const leaveQueue = (): void => {
      if (isQueued) this.queued--;
      isQueued = false;
    };
    this.queued++;
    query.submit = (connection) => {
      query.submit = submit;
      leaveQueue();
      this.session.submit({
        query,
        isPlain,
        isHidden,
        origin,
        send: () => query.submit(connection),
      });
      return null;
    };
    // A query that times out in the client's queue, or finds the client closed, is never submitted.
    query.handleError = (error, connection) => {
      leaveQueue();
      origin.arrived();
      inFrame(origin.frame, () => handleError.call(query, error, connection));
    };
  }

  private count(query: Submittable): void {
    const { submit } = query;
    query.submit = (connection) => {
      const error = submit.call(query, connection);
      if (!error) this.session.sentUnseen();
      return error;
    };
  }
}
