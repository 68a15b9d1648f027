import { execFileSync, spawnSync } from 'node:child_process';

export interface Account {
  readonly uid: number;
  readonly gid: number;
}

/** Who runs PostgreSQL in place of root, whom it refuses. Anyone else runs it as themselves. */
export function postgresAccount(): Account | undefined {
  if (process.getuid?.() !== 0) return undefined;
  const name = spawnSync('id', ['postgres']).status === 0 ? 'postgres' : 'nobody';
  const id = (flag: string): number =>
    Number(execFileSync('id', [flag, name], { encoding: 'utf8' }));
  return { uid: id('-u'), gid: id('-g') };
}

/** Whether PostgreSQL could enter `directory`. Under root's home it can't. */
export function postgresCanReach(directory: string): boolean {
  return spawnSync('test', ['-x', directory], { ...postgresAccount() }).status === 0;
}
