export function isScript([name]: readonly string[]): boolean {
  return /^eval/i.test(name!);
}

/** Heartbeats go by the clock, so a test that counts or spoils scripts leaves them out. */
export function isLockScript(command: readonly string[]): boolean {
  return isScript(command) && !command.at(-1)!.includes('"hasReadInfo":');
}
