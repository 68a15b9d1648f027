import { inspect, inTransaction, type Findings } from '../database/findings.js';
import type { TableName } from '../database/table.js';
import { SETTINGS } from '../statements/kinds.js';
import type { Message, Wire } from '../wire/wire.js';

const MAY_BEGIN = /\b(begin|start)\b/i;
const TAKES_NO_SNAPSHOT = new RegExp(`^(BEGIN|START|ROLLBACK|${[...SETTINGS].join('|')})`);

/** What is known of the server's end of one connection. */
export class Backend {
  /** Whether its transaction has read anything, which fixes its snapshot above READ COMMITTED. */
  hasSnapshot = false;
  /** Set while the connection is being used for one. The app's next query waits for it. */
  sweep: Promise<void> | undefined = undefined;
  private findings: Findings | undefined = undefined;
  private hasDropped = false;

  constructor(
    readonly wire: Wire,
    private readonly table: TableName,
  ) {}

  /** A lock may be taken inside any transaction, and by then it is too late to create the fence's table. */
  mustInspectBefore(text: unknown): boolean {
    const { findings } = this;
    const isUnknown = !findings || (findings.is === 'ready' && findings.table.isOutdated);
    return isUnknown && this.wire.status === 'I' && MAY_BEGIN.test(String(text));
  }

  /** Findings that need no second look. A standby may have been promoted, and a role may have been given its rights. */
  get known(): Findings | undefined {
    const { findings } = this;
    if (findings?.is !== 'ready') return undefined;
    return findings.table.isOutdated && this.wire.status === 'I' ? undefined : findings;
  }

  async inspect(): Promise<Findings> {
    const isOutside = this.wire.status === 'I';
    // Even a look that fails is not repeated for transactions that take no lock.
    this.findings = { is: 'standby' };
    const findings = await inspect(this.wire, this.table);
    // Inside a transaction nothing could be created, so the next one tries that.
    this.findings = isOutside || findings.is !== 'refused' ? findings : undefined;
    if (isOutside) this.sweepIfDue();
    await this.sweep;
    return findings;
  }

  sweepIfDue(): void {
    if (this.sweep || this.findings?.is !== 'ready') return;
    this.sweep = this.findings.table
      .sweep((statements) => inTransaction(this.wire, statements))
      ?.then(() => void (this.sweep = undefined));
  }

  /** Takes note of an answer to the app. */
  note(event: string, message: Message): void {
    if (event === 'commandComplete') {
      const { text: tag } = message;
      this.hasDropped ||= tag.startsWith('DROP');
      this.hasSnapshot = tag !== 'COMMIT' && (this.hasSnapshot || !TAKES_NO_SNAPSHOT.test(tag));
    } else if (event === 'errorMessage') this.hasSnapshot = true;
    else if (event === 'readyForQuery' && message.status === 'I') {
      // What was dropped may be ours, as when a tool empties the schema that release 0.3 put the table in.
      if (this.hasDropped && this.findings?.is === 'ready') this.findings.table.outdate();
      this.hasSnapshot = this.hasDropped = false;
    }
  }
}
