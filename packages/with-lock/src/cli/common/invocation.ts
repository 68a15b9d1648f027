import { parseArgs } from 'node:util';
import type { RedisOptions } from 'ioredis';
import { count, readTime } from '../../nest/options/option-values.js';
import { readEscaped } from './escaping.js';
import { fromUser, UsageError } from './exit.js';
import { readServer } from './server-options.js';

const COMMANDS = ['list', 'show', 'release', 'check'] as const;

const OPTIONS = {
  url: { type: 'string', multiple: true },
  prefix: { type: 'string', default: 'lock:' },
  json: { type: 'boolean', default: false },
  escaped: { type: 'boolean', default: false },
  master: { type: 'string' },
  'tls-ca': { type: 'string' },
  'tls-cert': { type: 'string' },
  'tls-key': { type: 'string' },
  'tls-servername': { type: 'string' },
  'confirm-replicas': { type: 'string', default: '0' },
  timeout: { type: 'string', default: '5000' },
  help: { type: 'boolean', short: 'h', default: false },
} as const;

export interface Invocation {
  readonly command: (typeof COMMANDS)[number];
  /** The key, or for `list` the pattern. `check` has none. */
  readonly subject: string;
  readonly prefix: string;
  readonly json: boolean;
  /** At least one. The first that answers is used. */
  readonly servers: readonly RedisOptions[];
  readonly master: string | undefined;
  readonly sentinelPassword: string | undefined;
  readonly timeout: number;
  readonly confirmReplicas: number;
}

/** Its errors repeat no argument, since a misplaced URL would show its password. */
export function readInvocation(args: string[], env: NodeJS.ProcessEnv): Invocation | 'help' {
  const { values, positionals } = fromUser(() =>
    parseArgs({ args, options: OPTIONS, allowPositionals: true }),
  );
  if (values.help) return 'help';
  const [name, ...operands] = positionals;
  const command = COMMANDS.find((known) => known === name);
  if (!command) throw new UsageError('Give a command: list, show, release or check. See --help.');
  const subject = readSubject(command, operands, values.escaped);

  const urls = values.url ?? (env.REDIS_URL ? [env.REDIS_URL] : []);
  if (urls.length === 0) throw new UsageError('Name a server with --url or REDIS_URL.');
  return {
    command,
    subject,
    prefix: values.prefix,
    json: values.json,
    servers: urls.map((url) => readServer(url, values)),
    master: values.master,
    sentinelPassword: env.REDIS_SENTINEL_PASSWORD || undefined,
    timeout: fromUser(() => readTime('--timeout', values.timeout, 1)),
    confirmReplicas: fromUser(() => count(0)('--confirm-replicas', values['confirm-replicas'])),
  };
}

function readSubject(command: Invocation['command'], operands: string[], escaped: boolean): string {
  if (command === 'check') {
    if (operands.length === 0) return '';
    throw new UsageError('check takes only options. Name the server with --url or REDIS_URL.');
  }
  const [text = command === 'list' ? '*' : ''] = operands;
  const subject = escaped ? readEscaped(text) : text;
  if (subject !== '' && operands.length <= 1) return subject;
  throw new UsageError(
    command === 'list'
      ? "list takes one pattern. Quote it, so that the shell leaves it alone: 'balance:*'."
      : `${command} takes one key.`,
  );
}
