import { mkdir, mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { leaveLastWill } from './last-will.js';

export interface Directory {
  readonly path: string;
  /** Removes a temporary directory, and leaves one that the caller named. */
  release(): Promise<void>;
}

/** The directory at `path`, made if need be, or else a temporary one that ends with this process. */
export async function openDirectory(path?: string): Promise<Directory> {
  if (path !== undefined) {
    await mkdir(path, { recursive: true });
    return { path: resolve(path), release: () => Promise.resolve() };
  }
  const temporary = await mkdtemp(join(tmpdir(), 'dev-servers-'));
  // The pause lets the server that writes there end first.
  const revoke = leaveLastWill('sleep 2; rm -rf "$1"', temporary);
  return {
    path: temporary,
    async release(): Promise<void> {
      await rm(temporary, { recursive: true, force: true, maxRetries: 5 });
      revoke();
    },
  };
}
