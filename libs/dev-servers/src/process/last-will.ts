import { spawn } from 'node:child_process';

/**
 * Runs a shell command once this process has ended, even by SIGKILL: a shell of its own waits for
 * the end of a pipe that only we hold. Returns a function that revokes it.
 */
export function leaveLastWill(command: string, ...args: string[]): () => void {
  const executor = spawn('/bin/sh', ['-c', `read -r _; ${command}`, 'last-will', ...args], {
    stdio: ['pipe', 'ignore', 'ignore'],
    detached: true,
  });
  executor.unref();
  return (): void => void executor.kill('SIGKILL');
}
