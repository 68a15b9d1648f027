/** Writes to stdout and waits for the write. Gives false if the reader has gone, as `head` does. */
export function print(text: string): Promise<boolean> {
  return new Promise((resolve, reject) => {
    process.stdout.write(text, (error?: NodeJS.ErrnoException | null) => {
      if (error && error.code !== 'EPIPE') reject(error);
      else resolve(!error);
    });
  });
}

/** Writes a line for a person to stderr, so that scripts don't read it. */
export function printNote(line: string): void {
  process.stderr.write(`${line}\n`);
}
