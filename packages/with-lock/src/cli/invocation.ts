import { parseArgs } from 'node:util';
import type { RedisOptions } from 'ioredis';
import { fromUser, UsageError } from './exit.js';
import { readEscaped } from './notation.js';
import { readServer, readTls } from './server-options.js';

const COMMANDS = ['list', 'show', 'release'] as const;
const LONGEST_TIMEOUT = 600_000;

const OPTIONS = {
  url: { type: 'string', multiple: true },
  prefix: { type: 'string', default: 'lock:' },
  json: { type: 'boolean', default: false },
  escaped: { type: 'boolean', default: false },
  master: { type: 'string' },
  'tls-ca': { type: 'string' },
  'tls-cert': { type: 'string' },
  'tls-key': { type: 'string' },
  timeout: { type: 'string', default: '5000' },
  help: { type: 'boolean', short: 'h', default: false },
} as const;

export interface Invocation {
  readonly command: (typeof COMMANDS)[number];
  /** The key, or for `list` the pattern. */
  readonly subject: string;
  readonly prefix: string;
  readonly json: boolean;
  /** At least one. The first that answers is used. */
  readonly servers: readonly RedisOptions[];
  readonly master: string | undefined;
  readonly sentinelPassword: string | undefined;
  readonly timeout: number;
}

/** Its errors repeat no argument, since a misplaced URL would show its password. */
export function readInvocation(args: string[], env: NodeJS.ProcessEnv): Invocation | 'help' {
  const { values, positionals } = fromUser(() =>
    parseArgs({ args, options: OPTIONS, allowPositionals: true }),
  );
  if (values.help) return 'help';
  const [name, ...operands] = positionals;
  const command = COMMANDS.find((known) => known === name);
  if (!command) throw new UsageError('Give a command: list, show or release. See --help.');
  const subject = readSubject(command, operands, values.escaped);

  const urls = values.url ?? (env.REDIS_URL ? [env.REDIS_URL] : []);
  if (urls.length === 0) throw new UsageError('Name a server with --url or REDIS_URL.');
  const tls = readTls(values['tls-ca'], values['tls-cert'], values['tls-key']);
  return {
    command,
    subject,
    prefix: values.prefix,
    json: values.json,
    servers: urls.map((url) => readServer(url, tls)),
    master: values.master,
    sentinelPassword: env.REDIS_SENTINEL_PASSWORD || undefined,
    timeout: readTimeout(values.timeout),
  };
}

function readSubject(command: Invocation['command'], operands: string[], escaped: boolean): string {
  const [text = command === 'list' ? '*' : ''] = operands;
  const subject = escaped ? readEscaped(text) : text;
  if (subject !== '' && operands.length <= 1) return subject;
  throw new UsageError(
    command === 'list'
      ? "list takes one pattern. Quote it, so that the shell leaves it alone: 'balance:*'."
      : `${command} takes one key.`,
  );
}

function readTimeout(text: string): number {
  const timeout = Number(text);
  if (Number.isInteger(timeout) && timeout >= 1 && timeout <= LONGEST_TIMEOUT) return timeout;
  throw new UsageError(`--timeout must be a number of milliseconds from 1 to ${LONGEST_TIMEOUT}.`);
}
