import { createHash } from 'node:crypto';
import { SLOTS } from '../format/slots.js';

/** Slots in a row that one shard has. Its primary's address comes first, then its replicas'. */
export interface SlotRange {
  readonly first: number;
  readonly last: number;
  readonly nodes: readonly string[];
}

type Node = [host: string, port: number];

/** Which nodes have which slots, according to one node. */
export class SlotMap {
  readonly ranges: readonly SlotRange[];
  /** In the order of their first slots. */
  readonly primaries: readonly string[];
  /** Two maps have the same text if each slot has the same primary. */
  readonly text: string;

  constructor(ranges: readonly SlotRange[]) {
    // Joins neighbouring ranges of one primary, so that equal maps have equal ranges.
    const joined: SlotRange[] = [];
    for (const range of ranges.toSorted((one, other) => one.first - other.first)) {
      const before = joined.at(-1);
      const goesOn = before?.last === range.first - 1 && before.nodes[0] === range.nodes[0];
      if (goesOn) joined[joined.length - 1] = { ...before, last: range.last };
      else joined.push(range);
    }
    this.ranges = joined;
    this.primaries = [...new Set(joined.map(primaryOf))];
    this.text = joined.map((range) => `${range.first}-${range.last} ${primaryOf(range)}`).join();
  }

  static fromReply(reply: unknown, mapAddress: (address: string) => string): SlotMap {
    return new SlotMap(
      (reply as [number, number, ...Node[]][]).map(([first, last, ...nodes]) => ({
        first,
        last,
        nodes: nodes.map(([host, port]) => mapAddress(`${host}:${port}`)),
      })),
    );
  }

  /** From ioredis's list, which has the nodes of each slot. */
  static fromSlots(slots: readonly string[][]): SlotMap {
    return new SlotMap(slots.flatMap((nodes, slot) => ({ first: slot, last: slot, nodes })));
  }

  get hasEverySlot(): boolean {
    return this.ranges.reduce((count, { first, last }) => count + last - first + 1, 0) === SLOTS;
  }

  /** See `Topology.shape`. Primaries are named by their index, which a failover does not change. */
  get shape(): string {
    const parts = this.ranges.map(
      (range) => `${range.first}:${this.primaries.indexOf(primaryOf(range))}`,
    );
    return createHash('sha1').update(parts.join()).digest('base64url').slice(0, 12);
  }
}

export function primaryOf({ nodes }: SlotRange): string {
  return nodes[0] as string;
}
