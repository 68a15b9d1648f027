interface Job<Item, Result> {
  readonly item: Item;
  readonly resolve: (result: Result) => void;
  readonly reject: (error: unknown) => void;
}

const LARGEST_BATCH = 1000;

/** Sends one batch at a time. What is added in the same tick, or while a batch is out, travels together. */
export class Batcher<Item, Result> {
  private readonly jobs: Job<Item, Result>[] = [];
  private isBusy = false;

  /** @param send Resolves to a function that gives each item's result. */
  constructor(private readonly send: (items: Item[]) => Promise<(item: Item) => Result>) {}

  add(item: Item): Promise<Result> {
    if (!this.isBusy) void this.work();
    return new Promise((resolve, reject) => this.jobs.push({ item, resolve, reject }));
  }

  private async work(): Promise<void> {
    this.isBusy = true;
    await Promise.resolve();
    while (this.jobs.length > 0) {
      const batch = this.jobs.splice(0, LARGEST_BATCH);
      try {
        const resultOf = await this.send(batch.map(({ item }) => item));
        for (const { item, resolve } of batch) resolve(resultOf(item));
      } catch (error) {
        for (const { reject } of batch) reject(error);
      }
    }
    this.isBusy = false;
  }
}
