import { atMost } from '../../common/at-most.js';
import { ignore } from '../../common/ignore.js';
import type { AdminListener, LeaseName, LeaseUse } from '../../lock/store/admin.js';
import type { Layout } from '../format/layout.js';
import { TOKEN_PREFIX } from '../format/values.js';

const QUESTION = '?';
const ANSWER = '=';
/** So that a question neither blocks a holder's event loop, nor fills the buffer of a frozen one. */
const LEASES_PER_QUESTION = 1000;
const LONGEST_METHOD = 100;

/** `silent` if the process did not answer in time, and `unasked` if Redis carries no question or no answer. */
export type Finding = LeaseUse | 'silent' | 'unasked';

export interface Messenger {
  /** Whether messages reach this process. */
  readonly listening: boolean;
  publish(channel: string, message: string): Promise<unknown>;
}

/** An operator's questions about what a process does with its leases, and the answers. docs/stored-format.md has their form. */
export class Inquiries {
  private readonly unanswered = new Map<unknown, (uses: unknown) => void>();
  /** These are not asked again, so each costs one timeout however many keys it has. */
  private readonly silent = new Set<string>();
  private questions = 0;

  constructor(
    private readonly layout: Layout,
    private readonly listener: AdminListener,
    private readonly messenger: Messenger,
  ) {}

  /** Gives a finding for each of the leases of one process. */
  async ask(process: string, leases: readonly LeaseName[], timeout: number): Promise<Finding[]> {
    const findings: Finding[] = [];
    for (let from = 0; from < leases.length; from += LEASES_PER_QUESTION) {
      const some = leases.slice(from, from + LEASES_PER_QUESTION);
      const answer = await this.askOnce(process, some, timeout).catch(() => 'unasked' as const);
      findings.push(...some.map((_, at) => (Array.isArray(answer) ? readUse(answer[at]) : answer)));
    }
    return findings;
  }

  /** Returns false for a message of another kind. One that is malformed is dropped. */
  receive(message: string): boolean {
    const kind = message[0];
    if (kind !== QUESTION && kind !== ANSWER) return false;
    try {
      const { id, from, leases, uses } = JSON.parse(message.slice(1)) as Record<string, unknown>;
      if (kind === ANSWER) this.unanswered.get(id)?.(uses);
      else if (typeof from === 'string' && from.startsWith(TOKEN_PREFIX)) {
        const answer = { id, uses: this.listener.describe(leases as LeaseName[]) };
        this.send(from, ANSWER, answer).catch(ignore);
      }
    } catch {
      // Anyone may publish on our channel, and that must not end the process.
    }
    return true;
  }

  private async askOnce(
    process: string,
    leases: readonly LeaseName[],
    timeout: number,
  ): Promise<unknown[] | 'silent' | 'unasked'> {
    if (this.silent.has(process)) return 'silent';
    if (!this.messenger.listening) return 'unasked';
    const id = ++this.questions;
    const answered = new Promise((resolve) => this.unanswered.set(id, resolve));
    try {
      await this.send(process, QUESTION, { id, from: this.layout.processId, leases });
      const uses = await atMost(timeout, answered);
      if (Array.isArray(uses)) return uses as unknown[];
      this.silent.add(process);
      return 'silent';
    } finally {
      this.unanswered.delete(id);
    }
  }

  /** A process of 0.3 ignores a message that has no space, and takes any other for news of a key. */
  private send(process: string, kind: string, content: object): Promise<unknown> {
    const message = kind + JSON.stringify(content).replaceAll(' ', '\\u0020');
    return this.messenger.publish(this.layout.prefix + process, message);
  }
}

/** It comes from another process, so nothing in it is taken on trust. */
function readUse(use: unknown): Finding {
  const { method, heldFor, waitingCalls } = Object(use) as Record<string, unknown>;
  if (typeof waitingCalls !== 'number') return 'silent';
  if (typeof method !== 'string' || typeof heldFor !== 'number')
    return { method: null, heldFor: null, waitingCalls };
  return { method: method.slice(0, LONGEST_METHOD), heldFor, waitingCalls };
}
