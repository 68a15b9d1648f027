import { createHash } from 'node:crypto';

export interface Script {
  readonly source: string;
  readonly sha: string;
}

/**
 * One script in two forms. On a server that may evict, the slot's lease backup comes before the
 * lock keys.
 */
export interface ScriptForms {
  /** Whether its first key is the slot's state. */
  readonly takesState: boolean;
  readonly plain: Script;
  readonly withBackup: Script;
}

/** The body finds the backup's name, if any, in `BACKUP`, and the first lock key at `KEYS[FIRST]`. */
export function script(keys: 'with state' | 'without state', body: string): ScriptForms {
  const takesState = keys === 'with state';
  const next = takesState ? 2 : 1;
  return {
    takesState,
    plain: compile(`${next}, nil`, body),
    withBackup: compile(`${next + 1}, KEYS[${next}]`, body),
  };
}

function compile(firstAndBackup: string, body: string): Script {
  // Lua reads a local faster than a global.
  const source = `local call, KEYS, ARGV, FIRST, BACKUP = redis.call, KEYS, ARGV, ${firstAndBackup}\n${body}`;
  return { source, sha: createHash('sha1').update(source).digest('hex') };
}
