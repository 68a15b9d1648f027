import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { text } from 'node:stream/consumers';
import { fileURLToPath } from 'node:url';
import { expect } from '@jest/globals';

/** `npm test` bundles it. The test of the package runs the one that users install. */
const PROGRAM = fileURLToPath(new URL('../../../../../dist/cli.mjs', import.meta.url));

/** Starts the built program, with none of this process's environment but that it is a test. */
export function startCli(args: string[], env: NodeJS.ProcessEnv = {}) {
  const child = spawn(process.execPath, [PROGRAM, ...args], { env: { NODE_ENV: 'test', ...env } });
  const ended = Promise.all([once(child, 'close'), text(child.stderr)]);
  return {
    stdout: child.stdout,
    ended: ended.then(([[code], stderr]) => ({ code: code as number, stderr })),
  };
}

export async function cli(args: string[], env?: NodeJS.ProcessEnv) {
  const { stdout, ended } = startCli(args, env);
  return { stdout: await text(stdout), ...(await ended) };
}

export async function listedKeys(args: string[], env?: NodeJS.ProcessEnv) {
  const { code, stdout, stderr } = await cli(['list', '--json', ...args], env);
  expect({ code, stderr }).toEqual({ code: 0, stderr: '' });
  return (JSON.parse(stdout) as { key: string }[]).map(({ key }) => key).sort();
}

/** Expects one line of error and no other output. Every test password has "secret" in it. */
export async function expectRefusal(run: ReturnType<typeof cli>, code: number, words: string) {
  const outcome = await run;
  expect(outcome).toEqual({ code, stdout: '', stderr: expect.stringContaining(words) });
  expect(outcome.stderr).toMatch(/^nestjs-with-lock: .+\n$/);
  expect(outcome.stderr).not.toContain('secret');
}
