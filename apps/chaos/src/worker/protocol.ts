import type { Address } from '@app/dev-servers';
import type { Counters, PerKey } from '../history/events.js';
import type { Settings } from '../settings.js';

type NatMap = Record<string, Address>;

/** How a worker reaches Redis. Every address is one of its own proxies. */
export type Route =
  | { readonly options: Address | { sentinels: Address[]; name: string; natMap: NatMap } }
  | { readonly nodes: Address[]; readonly natMap: NatMap };

/** A worker's one argument, as JSON. */
export interface Briefing {
  readonly settings: Settings;
  readonly worker: number;
  readonly process: string;
  readonly route: Route;
  readonly databaseUrl: string;
}

export interface Access {
  readonly call: string;
  readonly enteredAt: number;
  readonly keys: readonly string[];
}

/** For the unfenced copy. A write also reports what PostgreSQL has taken. */
export type Query =
  | ({ readonly type: 'read' } & Access)
  | ({ readonly type: 'write'; readonly counters: Counters } & Access);

export interface HoldOrder {
  readonly key: string;
  readonly ttl: number;
  readonly work: number;
  readonly inTransaction?: boolean;
  /** By default, long enough to get the key. */
  readonly wait?: number;
}

/** Its maker sends it to the coordinator, and that to every worker. */
export interface Ticket {
  readonly type: 'ticket';
  readonly ticket: string;
}

export type Order =
  | Ticket
  /** Answered by `holding` once the call has entered, or has failed. */
  | ({ readonly type: 'hold' } & HoldOrder)
  /** Answered by `forced`. */
  | { readonly type: 'force'; readonly key: string }
  /** Answered by `idle` once every call has ended. */
  | { readonly type: 'rest' }
  | { readonly type: 'close' };

export type Signal = 'ready' | 'holding' | 'forced' | 'idle';

export type ToWorker =
  Order | { readonly type: 'answer'; readonly call: string; readonly values: PerKey };

export type FromWorker = Query | Ticket | { readonly type: Signal };
