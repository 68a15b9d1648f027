/** Waits until the text is taken. Gives false if the reader has gone, as `head` does. */
export function print(text: string): Promise<boolean> {
  return new Promise((resolve, reject) => {
    process.stdout.write(text, (error?: NodeJS.ErrnoException | null) => {
      if (error && error.code !== 'EPIPE') reject(error);
      else resolve(!error);
    });
  });
}

/** A line for a person, kept out of what a script reads. */
export function note(line: string): void {
  process.stderr.write(`${line}\n`);
}
