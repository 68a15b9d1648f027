import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';

export const ROOT = join(import.meta.dirname, '..');

/** The environment of an app whose Redis has just been started for it, so that it need not wait out a grace. */
export const ON_NEW_REDIS = { NODE_ENV: 'test' };

/** A failure whose message tells the user all there is, so it is shown without a stack. */
export class ScriptError extends Error {
  constructor(message, exitCode = 1) {
    super(message);
    this.exitCode = exitCode;
  }
}

/** Runs a script's work, and turns a `ScriptError` into its message and exit code. */
export async function main(work) {
  try {
    await work();
  } catch (error) {
    if (!(error instanceof ScriptError)) throw error;
    console.error(error.message);
    process.exitCode = error.exitCode;
  }
}

/** Runs a program on this terminal, in the repository unless told otherwise. Throws if it fails. */
export async function run(program, args, options = {}) {
  const child = spawn(program, args, { cwd: ROOT, stdio: 'inherit', ...options });
  const terminate = () => child.kill('SIGTERM');
  process.on('SIGTERM', terminate);
  const [code] = await once(child, 'exit').finally(() => process.off('SIGTERM', terminate));
  if (code !== 0) throw new ScriptError(`Failed: ${[program, ...args].join(' ')}`, code ?? 1);
}

/** Runs a program that one of the repository's npm dependencies provides. */
export function runTool(name, args) {
  return run(join(ROOT, 'node_modules/.bin', name), args);
}
