import { execFile } from 'node:child_process';
import { copyFile, mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';

/**
 * Searches every state of the model, and stops at the first broken assertion.
 * Gives that assertion's name, if there is one, and the number of states that it saw.
 */
export async function search(model, macros, { optimise }) {
  const cwd = await mkdtemp(join(tmpdir(), 'lock-model-'));
  const run = (program, args) => promisify(execFile)(program, args, { cwd });
  try {
    await copyFile(join(import.meta.dirname, model), join(cwd, model));
    const defines = Object.entries(macros).map(([name, value]) => `-D${name}=${value}`);
    await run('spin', [...defines, '-a', model]);
    await run('gcc', [optimise ? '-O2' : '-O0', '-w', '-DSAFETY', '-DNOREDUCE', '-opan', 'pan.c']);
    // A call that has ended is no deadlock (-E).
    return readResult((await run('./pan', ['-E'])).stdout);
  } finally {
    await rm(cwd, { recursive: true, force: true });
  }
}

/** The verifier exits with 0 even if it ran out of depth or memory, so its words must be read. */
function readResult(output) {
  const broken = /assertion violated (\w+)/.exec(output)?.[1];
  const complete = output.includes('errors: 0') && !/too small|not completed/i.test(output);
  if (!broken && !complete) throw new Error(`The search did not finish:\n${output}`);
  return { broken, states: Number(/(\S+) states, stored/.exec(output)[1]) };
}
