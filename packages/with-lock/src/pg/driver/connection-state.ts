import { inspect, runInTransaction, type DatabaseStatus } from '../database/inspect.js';
import type { TableName } from '../database/options.js';
import { SETTINGS } from '../statements/kinds.js';
import type { Message, Wire } from '../wire/wire.js';

const MAY_BEGIN = /\b(begin|start)\b/i;
const TAKES_NO_SNAPSHOT = new RegExp(`^(BEGIN|START|ROLLBACK|${[...SETTINGS].join('|')})`);

/** What the fence knows of one connection: its database, its transaction's snapshot, and its sweep. */
export class ConnectionState {
  /** Whether its transaction has read anything, which fixes its snapshot above READ COMMITTED. */
  hasSnapshot = false;
  /** Set while a sweep uses the connection. The app's next query waits for it. */
  sweep: Promise<void> | undefined = undefined;
  private database: DatabaseStatus | undefined = undefined;
  private hasDropped = false;

  constructor(
    readonly wire: Wire,
    private readonly table: TableName,
  ) {}

  /**
   * Whether the text may begin a transaction before the database has been inspected. A lock may be
   * taken inside any transaction, and by then it is too late to create the fence's table.
   */
  mustInspectBefore(text: unknown): boolean {
    const { database } = this;
    const isUnknown = !database || (database.is === 'ready' && database.table.isOutdated);
    return isUnknown && this.wire.status === 'I' && MAY_BEGIN.test(String(text));
  }

  /**
   * Nothing if the database must be inspected first. Only `ready` is reused, since a standby may
   * have been promoted, and a role may have been given its rights.
   */
  get readyDatabase(): DatabaseStatus | undefined {
    const { database } = this;
    if (database?.is !== 'ready') return undefined;
    return database.table.isOutdated && this.wire.status === 'I' ? undefined : database;
  }

  async inspect(): Promise<DatabaseStatus> {
    const isOutsideTransaction = this.wire.status === 'I';
    // This stays if the inspection throws, so that transactions with no lock don't repeat it.
    this.database = { is: 'standby' };
    const database = await inspect(this.wire, this.table);
    // The table can't be created inside a transaction, so inspect again before the next one.
    this.database = isOutsideTransaction || database.is !== 'refused' ? database : undefined;
    if (isOutsideTransaction) this.sweepIfDue();
    await this.sweep;
    return database;
  }

  sweepIfDue(): void {
    if (this.sweep || this.database?.is !== 'ready') return;
    this.sweep = this.database.table
      .sweep((statements) => runInTransaction(this.wire, statements))
      ?.then(() => void (this.sweep = undefined));
  }

  /** Called with each message that the server sends for a query of the app. */
  track(event: string, message: Message): void {
    if (event === 'commandComplete') {
      const { text: tag } = message;
      this.hasDropped ||= tag.startsWith('DROP');
      this.hasSnapshot = tag !== 'COMMIT' && (this.hasSnapshot || !TAKES_NO_SNAPSHOT.test(tag));
    } else if (event === 'errorMessage') this.hasSnapshot = true;
    else if (event === 'readyForQuery' && message.status === 'I') {
      // The app may have dropped the fence's table, as when a tool empties the schema that has it.
      if (this.hasDropped && this.database?.is === 'ready') this.database.table.outdate();
      this.hasSnapshot = this.hasDropped = false;
    }
  }
}
