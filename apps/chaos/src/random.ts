import { createHash } from 'node:crypto';

export type Range = readonly [least: number, most: number];

/** Numbers that depend on the seed alone. */
export class Random {
  private draws = 0;

  constructor(private readonly seed: string) {}

  /** From 0 up to, but not including, 1. */
  next(): number {
    const digest = createHash('sha256').update(`${this.seed}/${this.draws++}`).digest();
    return digest.readUInt32BE() / 2 ** 32;
  }

  between([least, most]: Range): number {
    return least + this.next() * (most - least);
  }

  chance(probability: number): boolean {
    return this.next() < probability;
  }

  below(count: number): number {
    return Math.floor(this.next() * count);
  }

  pick<T>(items: readonly T[]): T {
    return items[this.below(items.length)]!;
  }

  shuffle<T>(items: readonly T[]): T[] {
    const rest = [...items];
    return items.flatMap(() => rest.splice(this.below(rest.length), 1));
  }
}
