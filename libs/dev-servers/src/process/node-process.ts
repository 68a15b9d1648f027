import { SupervisedProcess } from './supervised-process.js';

export type NodeProcess = SupervisedProcess;

export interface NodeProcessOptions {
  /** Added to this process's environment. */
  env?: NodeJS.ProcessEnv;
  args?: string[];
  /** Options for Node itself, such as `--expose-gc`. */
  execArgv?: string[];
  /** Opens the channel behind `child.send()` and `process.send()`. */
  ipc?: boolean;
}

export function startNodeProcess(entry: string, options: NodeProcessOptions = {}): NodeProcess {
  const { env, args = [], execArgv = [], ipc = false } = options;
  return new SupervisedProcess(process.execPath, [...execArgv, entry, ...args], {
    env: { ...process.env, ...env },
    stdio: ['pipe', 'pipe', 'pipe', ipc ? 'ipc' : 'ignore'],
  });
}
