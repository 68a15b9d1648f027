import { Problem, type ProblemKind } from './problems.js';

/** What an error reply means for the request that got it, and for the connection. */
export type ReplyKind =
  /** Cluster: another node has the slot, or none has. Nothing ran. */
  | 'moved'
  /** Cluster: the slot is migrating, and the reply names the node that has these keys. */
  | 'ask'
  /** Cluster: the slot is migrating, and the keys are on two nodes. Nothing ran. */
  | 'split'
  /** Cluster: the slot was lost to the script while it ran, perhaps after a write. */
  | 'cut-short'
  /** The keys are in several slots. Nothing ran. */
  | 'cross-slot'
  /** Nothing ran, and the server will soon be ready. */
  | 'not-now'
  /** Nothing was written, and nothing will be until somebody mends the server. */
  | 'no-writes'
  /** Nothing was written, and only a new connection can help. */
  | 'wrong-server'
  /** Asking again would give the same. The script may have run in part. */
  | 'final';

const BY_CODE = new Map<string, ReplyKind>([
  ['MOVED', 'moved'],
  ['CLUSTERDOWN', 'moved'],
  ['ASK', 'ask'],
  ['TRYAGAIN', 'split'],
  ['CROSSSLOT', 'cross-slot'],
  ['LOADING', 'not-now'],
  ['BUSY', 'not-now'],
  ['NOSCRIPT', 'not-now'],
  ['OOM', 'no-writes'],
  ['NOREPLICAS', 'no-writes'],
  ['MISCONF', 'no-writes'],
  ['READONLY', 'wrong-server'],
  ['MASTERDOWN', 'wrong-server'],
  ['REDIRECT', 'wrong-server'],
  ['UNBLOCKED', 'wrong-server'],
  ['NOAUTH', 'wrong-server'],
  ['WRONGPASS', 'wrong-server'],
  ['DENIED', 'wrong-server'],
]);

/** Fewer than all `wrong-server` and `moved` codes: a bad login, say, shows no failover. */
const STEPPED_DOWN = new Set(['UNBLOCKED', 'READONLY', 'MOVED']);

/** For replies whose code is only `ERR`. */
const BY_TEXT: readonly [RegExp, ReplyKind][] = [
  [/max number of clients|Protocol error: unauthenticated/, 'wrong-server'],
  [/Script killed by user/, 'not-now'],
  [/non local key|cluster is down|slot not served|during rehashing of the slot/, 'cut-short'],
  [/keys that (do not|don't) hash to the same slot/, 'cross-slot'],
];

const PROBLEM_BY_CODE = new Map<string, ProblemKind>([
  ['NOPERM', 'forbidden'],
  ['OOM', 'full'],
  ['READONLY', 'replication'],
  ['NOREPLICAS', 'replication'],
]);

/** For replies whose code does not tell the problem. */
const PROBLEM_BY_TEXT: readonly [RegExp, ProblemKind][] = [
  [/ACL failure|user executing the script/, 'forbidden'],
  [/unknown (Redis )?command/i, 'unknown command'],
];

/** Redis 6.2 puts this before an error from inside a script, and a dash before that error's code. */
const SCRIPT_WRAPPER = /^ERR Error running script \(call to \w+\): (@?user_script: ?\d+: )*-?/;
/** ioredis puts this before an error that a server sends unasked, as it turns a client away. */
const UNASKED_WRAPPER = /^Command queue state error\..*? Last error: /;
/** An unknown command's error quotes its arguments, which may be a password. */
const QUOTED_ARGUMENTS = /, with args beginning with.*/s;

/** Whether Redis itself said no. After any other error, a command may or may not have run. */
export function isReply(error: unknown): error is Error {
  return (error as Error | undefined)?.name === 'ReplyError';
}

/** The first word of an error reply, such as `MOVED`. */
export function replyCode(error: Error): string {
  return unwrap(error.message).split(' ', 1)[0] as string;
}

export function replyKind(error: Error): ReplyKind {
  const byText = (): ReplyKind | undefined =>
    BY_TEXT.find(([text]) => text.test(error.message))?.[1];
  return BY_CODE.get(replyCode(error)) ?? byText() ?? 'final';
}

/** The kind of a `Problem`, or of the problem that an error reply shows. */
export function problemIn(error: Error): ProblemKind | undefined {
  if (error instanceof Problem) return error.kind;
  return (
    PROBLEM_BY_CODE.get(replyCode(error)) ??
    PROBLEM_BY_TEXT.find(([text]) => text.test(error.message))?.[1]
  );
}

/** Whether Redis lacks the command or forbids it to this user, as opposed to failing for a while. */
export function isForbidden(error: unknown): boolean {
  return isReply(error) && replyKind(error) === 'final';
}

/** Whether the reply to a blocked command says that its server is no longer the key's primary. */
export function hasSteppedDown(error: Error): boolean {
  return STEPPED_DOWN.has(replyCode(error));
}

/** A copy that is safe to log: ioredis attaches the failed command, which may be an `AUTH`. */
export function plainError(error: unknown): Error {
  if (error instanceof Problem) return error;
  const { message, code } = error as NodeJS.ErrnoException;
  // When all of a host's addresses fail, Node's error has a code but no message.
  const text = unwrap(message).replace(QUOTED_ARGUMENTS, '') || code;
  return Object.assign(new Error(text), code && { code });
}

function unwrap(message: string): string {
  return message.replace(UNASKED_WRAPPER, '').replace(SCRIPT_WRAPPER, '');
}
