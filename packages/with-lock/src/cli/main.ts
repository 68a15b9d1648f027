#!/usr/bin/env node
import { ignore } from '../common/ignore.js';
import { escapeInvisible } from '../common/text.js';
import { LOCK_COMMANDS } from './commands.js';
import { EXIT, UsageError } from './common/exit.js';
import { readInvocation } from './common/invocation.js';
import { printNote, print } from './common/output.js';
import { HELP } from './help.js';
import { openSession } from './session.js';

async function main(): Promise<number> {
  const invocation = readInvocation(process.argv.slice(2), process.env);
  if (invocation === 'help') {
    await print(HELP);
    return EXIT.done;
  }
  const { command } = invocation;
  // Only this command needs Nest, which is slow to load.
  if (command === 'check') return (await import('./check/check.js')).check(invocation);
  const session = await openSession(invocation);
  try {
    return await LOCK_COMMANDS[command](invocation, session);
  } catch (cause) {
    throw new Error(`${command} failed: ${(cause as Error).message}`, { cause });
  } finally {
    await session.close();
  }
}

function fail(error: Error): number {
  printNote(`nestjs-with-lock: ${escapeInvisible(error.message)}`);
  return error instanceof UsageError ? EXIT.usage : EXIT.failed;
}

// `print` gets the error of a failed write. With no listener, Node would also throw it.
process.stdout.on('error', ignore);
process.stderr.on('error', ignore);
process.exitCode = await main().catch(fail);
