// Our commands go to the socket as text, and into the queue from which ioredis hands out the replies.
// Its `sendCommand` is left out: its checks and conversions cost a lone call a tenth of its time.

export interface Completion {
  replied(reply: unknown): void;
  failed(error: unknown): void;
}

const NOT_ASCII = /[\u0080-\uffff]/;

/**
 * Gives the command with one character for each of its bytes, to be written as `latin1`. Nearly all
 * commands are ASCII, and so need no conversion.
 */
export function encode(name: string, args: readonly string[]): string {
  const text = join(name, args);
  return NOT_ASCII.test(text) ? join(name, args.map(toBytes)) : text;
}

function join(name: string, args: readonly string[]): string {
  let text = `*${args.length + 1}\r\n$${name.length}\r\n${name}\r\n`;
  for (const arg of args) text += `$${arg.length}\r\n${arg}\r\n`;
  return text;
}

function toBytes(text: string): string {
  return Buffer.from(text).toString('latin1');
}

/** What ioredis needs of a command that awaits its reply. */
export class SentCommand {
  constructor(
    readonly name: string,
    readonly args: string[],
    private readonly completion: Completion,
    private readonly connection: { heard(outcome: 'a reply' | 'an error'): void },
  ) {}

  /** Both pass the outcome on in a microtask, so that our code never runs in the middle of ioredis's. */
  resolve(reply: unknown): void {
    void Promise.resolve().then(() => {
      this.connection.heard('a reply');
      this.completion.replied(toText(reply));
    });
  }

  reject(error: Error): void {
    void Promise.resolve().then(() => {
      this.connection.heard('an error');
      this.completion.failed(error);
    });
  }
}

function toText(reply: unknown): unknown {
  if (typeof reply !== 'object') return reply;
  return Array.isArray(reply)
    ? reply.map(toText)
    : Buffer.isBuffer(reply)
      ? reply.toString()
      : reply;
}
