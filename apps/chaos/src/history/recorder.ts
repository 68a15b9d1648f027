import { appendFileSync, createReadStream, openSync } from 'node:fs';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import type { HistoryEvent } from './events.js';

export type Recorder = (event: HistoryEvent) => void;

export function historyFile(directory: string): string {
  return join(directory, 'history.jsonl');
}

/** All processes append to one file, a line in one system call, so SIGKILL loses nothing. */
export function openRecorder(directory: string): Recorder {
  const file = openSync(historyFile(directory), 'a');
  return (event): void => appendFileSync(file, `${JSON.stringify(event)}\n`);
}

export async function* readEvents(directory: string): AsyncIterable<HistoryEvent> {
  for await (const line of createInterface(createReadStream(historyFile(directory)))) {
    yield JSON.parse(line) as HistoryEvent;
  }
}
