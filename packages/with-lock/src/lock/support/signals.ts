import type { WaitSignal } from './cancellation.js';
import { taskLoop, type Task } from './task-loop.js';

const watchers = new WeakMap<AbortSignal, Set<Task>>();

/** Puts the task on the task loop when the signal aborts. */
export function watchSignal(signal: WaitSignal, task: Task): void {
  if ('watch' in signal) return signal.watch(task);
  // All tasks of a signal share one listener, because adding a listener walks all the others.
  const tasks = watchers.get(signal) ?? new Set();
  if (tasks.add(task).size > 1) return;
  watchers.set(signal, tasks);
  signal.addEventListener('abort', tellWatchers);
}

export function unwatchSignal(signal: WaitSignal, task: Task): void {
  if ('watch' in signal) return signal.unwatch(task);
  const tasks = watchers.get(signal);
  if (tasks?.delete(task) && tasks.size === 0) signal.removeEventListener('abort', tellWatchers);
}

function tellWatchers(this: AbortSignal): void {
  for (const task of watchers.get(this) ?? []) taskLoop.add(task);
}

type Listener = Parameters<AbortSignal['addEventListener']>[1];

/** Node ends the process when an abort listener throws. This controller reports the error instead. */
export function guardedController(report: (error: unknown) => void): AbortController {
  const controller = new AbortController();
  const { signal } = controller;
  const guards = new WeakMap<Listener, Listener>();
  const guardOf = (listener: Listener): Listener => {
    const notify = async (event: Event): Promise<void> =>
      'handleEvent' in listener ? listener.handleEvent(event) : listener.call(signal, event);
    if (Object(listener) !== listener) return listener;
    if (!guards.has(listener)) guards.set(listener, (event) => void notify(event).catch(report));
    return guards.get(listener) ?? listener;
  };
  for (const name of ['addEventListener', 'removeEventListener'] as const) {
    const method = signal[name].bind(signal);
    const value = (type: string, listener: Listener, options?: boolean): void =>
      method(type, guardOf(listener), options);
    Object.defineProperty(signal, name, { value, writable: true, configurable: true });
  }
  return controller;
}

/** Calls the listener at once if the signal has aborted already. */
export function whenAborted(signal: AbortSignal, listener: () => void): void {
  if (signal.aborted) listener();
  else signal.addEventListener('abort', listener);
}
