import type { PgClient } from '../pg-shapes.js';
import { sqlNameOf, type TableName } from '../table.js';
import { Database } from './database.js';
import type { User } from './user.js';

/** The databases that this process reaches through fenced drivers. */
export class Databases {
  private readonly byAddress = new Map<string, Database>();
  private readonly streams = new WeakMap<object, number>();
  private streamCount = 0;

  /** @param client Says where the user connects to. It need not be connected. */
  join(user: User, client: PgClient, table: TableName): Database {
    const { host, port, database, user: role, options } = client.connectionParameters;
    const address = JSON.stringify([
      host,
      port,
      database,
      role,
      options,
      this.numberOf(user.stream),
      sqlNameOf(table),
    ]);
    const joined = this.byAddress.get(address) ?? this.add(address, user, client, table);
    joined.join(user);
    return joined;
  }

  /** Those in which a holder of an app that was made at that time must claim before it begins. */
  concerning(appSince: number): Database[] {
    return [...this.byAddress.values()].filter((database) => database.concerns(appSince));
  }

  private numberOf(stream: unknown): number | undefined {
    if (typeof stream !== 'function') return undefined;
    if (!this.streams.has(stream)) this.streams.set(stream, ++this.streamCount);
    return this.streams.get(stream);
  }

  private add(address: string, user: User, client: PgClient, table: TableName): Database {
    const { host, port, database } = client.connectionParameters;
    const name = `PostgreSQL at ${String(host)}:${String(port)}/${String(database)}`;
    const added: Database = new Database(name, table, user, () => {
      if (this.byAddress.get(address) === added) this.byAddress.delete(address);
    });
    this.byAddress.set(address, added);
    return added;
  }
}
