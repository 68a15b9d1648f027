import { taskLoop, type Task } from './task-loop.js';

/** What can end a wait. */
export type WaitSignal = AbortSignal | Cancellation;

/** Each request to a route needs one, and an `AbortController` costs it several microseconds. */
export class Cancellation {
  private ownReason: string | undefined = undefined;
  private tasks: readonly Task[] = [];

  /** @param outer It is aborted with that one too. */
  constructor(private readonly outer?: Cancellation) {}

  get aborted(): boolean {
    return this.reason !== undefined;
  }

  get reason(): string | undefined {
    return this.ownReason ?? this.outer?.reason;
  }

  watch(task: Task): void {
    this.tasks = [...this.tasks, task];
    this.outer?.watch(task);
  }

  unwatch(task: Task): void {
    this.tasks = this.tasks.filter((other) => other !== task);
    this.outer?.unwatch(task);
  }

  abort(reason: string): void {
    this.ownReason ??= reason;
    for (const task of this.tasks) taskLoop.add(task);
  }
}
