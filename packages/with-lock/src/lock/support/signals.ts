import type { Task } from './agenda.js';
import { agenda } from './agenda.js';
import type { WaitSignal } from './cancellation.js';

const watchers = new WeakMap<WaitSignal, Set<Task>>();

/** All tasks of a signal share one listener, because adding a listener walks all the others. */
export function watchSignal(signal: WaitSignal, task: Task): void {
  const tasks = watchers.get(signal) ?? new Set();
  if (tasks.add(task).size > 1) return;
  watchers.set(signal, tasks);
  signal.addEventListener('abort', tellWatchers);
}

export function unwatchSignal(signal: WaitSignal, task: Task): void {
  const tasks = watchers.get(signal);
  if (tasks?.delete(task) && tasks.size === 0) signal.removeEventListener('abort', tellWatchers);
}

function tellWatchers(this: WaitSignal): void {
  for (const task of watchers.get(this) ?? []) agenda.add(task);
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
