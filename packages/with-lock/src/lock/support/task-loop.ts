import * as timers from 'node:timers';

/** Something that has news to act on. However often it is added, it has one place in line. */
export interface Task {
  /** The loop's own link. `undefined` while the task is not on it. */
  nextTask: Task | null | undefined;
  /** Must not throw. It says so if it ran none of the user's code, and the next task then gets the same `now`. */
  advance(now: number): 'took no time' | void;
}

/** The real one, kept from load time: a test's fake timers must not hold calls up. */
export const afterIo: (callback: () => void) => unknown = timers.setImmediate;

/** The event loop gets to run after two slices at most. Tasks count too, as a fake clock stands still. */
const SLICE_TIME = 10;
const SLICE_TASKS = 5000;
/**
 * After a pause, a slice lasts as long as the pause did, up to this. Otherwise an overloaded process
 * would spend its time on asking for keys, and not on ending the calls that want them.
 */
const LONGEST_SLICE = 250;

/**
 * The one loop that runs the user's code. Queues and alarms only put a call on the task loop, so they
 * are never re-entered, and nested calls don't grow the stack.
 *
 * Calls that need no I/O could keep this loop busy for ever, so it pauses for the event loop.
 */
class TaskLoop {
  private first: Task | null = null;
  private last: Task | null = null;
  /** In any state but `idle`, a run is sure to follow. */
  private state: 'idle' | 'due' | 'paused' = 'idle';
  private awaitsIo = false;
  private sliceStart = 0;
  private sliceTasks = 0;
  private sliceTime = SLICE_TIME;
  private pausedAt: number | undefined = undefined;

  add(task: Task): void {
    if (task.nextTask !== undefined) return;
    task.nextTask = null;
    if (this.last) this.last.nextTask = task;
    else this.first = task;
    this.last = task;
    if (this.state !== 'idle') return;
    this.state = 'due';
    void Promise.resolve(undefined).then(this.run);
  }

  /** Spares the tasks that are added next a microtask. If it returns true, the caller must call `run`. */
  postpone(): boolean {
    if (this.state !== 'idle') return false;
    this.state = 'due';
    return true;
  }

  /** Runs what is due without a pause, for a caller who must see the effect at once. */
  flush(): void {
    while (this.first) this.runFirst(this.first, performance.now());
  }

  /** @param time The clock, if the caller has just read it and no code of the user's has run since. */
  readonly run = (time?: number): void => {
    for (let known = time; this.first;) {
      const now = known ?? performance.now();
      if (this.mustPause(now)) return void (this.state = 'paused');
      known = this.runFirst(this.first, now) ? now : undefined;
    }
    this.state = 'idle';
  };

  private runFirst(task: Task, now: number): 'took no time' | void {
    this.first = task.nextTask ?? null;
    if (!this.first) this.last = null;
    task.nextTask = undefined;
    return task.advance(now);
  }

  /** At the end of a slice we ask to be called after I/O. If the next slice ends before that, we pause. */
  private mustPause(now: number): boolean {
    const elapsed = Math.abs(now - this.sliceStart);
    if (++this.sliceTasks < SLICE_TASKS && elapsed < this.sliceTime) return false;
    if (this.awaitsIo) {
      this.pausedAt = now;
      return true;
    }
    const pause = now - (this.pausedAt ?? now);
    this.sliceTime = Math.min(Math.max(pause, SLICE_TIME), LONGEST_SLICE);
    this.pausedAt = undefined;
    this.awaitsIo = true;
    this.sliceStart = now;
    this.sliceTasks = 0;
    afterIo(this.ioDone);
    return false;
  }

  private readonly ioDone = (): void => {
    this.awaitsIo = false;
    if (this.state !== 'paused') return;
    this.state = 'due';
    this.run();
  };
}

/** One for the process, like the event loop that it protects. */
export const taskLoop: TaskLoop = new TaskLoop();

/** For a call that fails before it starts. A loop of such calls must not starve timers either. */
export function rejectLater(error: unknown): Promise<never> {
  return new Promise((_, reject) =>
    taskLoop.add({ nextTask: undefined, advance: () => reject(error) }),
  );
}
