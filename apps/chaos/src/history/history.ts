import type {
  CallEvent,
  CallStart,
  Counters,
  Deletion,
  Eviction,
  Exit,
  Fault,
  HistoryEvent,
  Leftover,
  Outage,
  Outcome,
  PerKey,
  Stall,
  TickEvent,
} from './events.js';

/** One call to the lock, as far as it got. */
export interface Call extends CallStart {
  readonly id: string;
  readonly calledAt: number;
  entered?: { readonly at: number; readonly fences: PerKey };
  validUntil?: number;
  toldAt?: number;
  workedAt?: number;
  write?: Write;
  ended?: { readonly at: number; readonly outcome: Outcome; readonly detail?: string };
}

export interface Write extends Counters {
  readonly call: string;
  readonly at: number;
}

export interface History {
  readonly calls: Call[];
  /** In the order in which the unfenced copy took them. */
  readonly writes: Write[];
  readonly faults: Fault[];
  readonly stalls: Stall[];
  readonly exits: Exit[];
  readonly outages: Outage[];
  readonly evictions: Eviction[];
  readonly deletions: Deletion[];
  readonly leftovers: Leftover[];
  readonly ticks: TickEvent[];
  /** The counters in PostgreSQL at the end. */
  readonly tally: PerKey;
}

export async function assemble(
  events: AsyncIterable<HistoryEvent> | Iterable<HistoryEvent>,
): Promise<History> {
  const calls = new Map<string, Call>();
  let tally: PerKey = {};
  const rest: Omit<History, 'calls' | 'tally'> = {
    writes: [],
    faults: [],
    stalls: [],
    exits: [],
    outages: [],
    evictions: [],
    deletions: [],
    leftovers: [],
    ticks: [],
  };
  for await (const event of events) {
    if (event.type === 'fault') rest.faults.push(event);
    else if (event.type === 'stall') rest.stalls.push(event);
    else if (event.type === 'exit') rest.exits.push(event);
    else if (event.type === 'outage') rest.outages.push(event);
    else if (event.type === 'eviction') rest.evictions.push(event);
    else if (event.type === 'deletion') rest.deletions.push(event);
    else if (event.type === 'tally') tally = event.values;
    else if (event.type === 'leftover') rest.leftovers.push(event);
    else if (event.type === 'tick') rest.ticks.push(event);
    else if (event.type === 'called') {
      calls.set(event.call, { ...event, id: event.call, calledAt: event.at });
    } else {
      advance(calls.get(event.call)!, event);
      if (event.type === 'wrote') rest.writes.push(event);
    }
  }
  return { calls: [...calls.values()], tally, ...rest };
}

function advance(call: Call, event: CallEvent): void {
  if (event.type === 'entered') call.entered = event;
  else if (event.type === 'valid') call.validUntil = event.at;
  else if (event.type === 'told') call.toldAt = event.at;
  else if (event.type === 'wrote') call.write = event;
  else if (event.type === 'worked') call.workedAt = event.at;
  else if (event.type === 'ended') call.ended = event;
}
