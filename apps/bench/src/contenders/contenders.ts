import type { Connect } from './contender.js';

export interface Contender {
  readonly label: string;
  /** Ours is compared with the best `peer`. A `reference` is only shown. */
  readonly role: 'ours' | 'peer' | 'reference';
  readonly polls?: true;
  /** Where ioredis's `enableAutoPipelining` works with it. */
  readonly autoPipelines?: 'anywhere' | 'outside Cluster';
  /** Lazy, so that a worker holds the code of one contender only. */
  readonly load: () => Promise<Connect>;
}

const contenders = {
  'with-lock': {
    label: 'nestjs-with-lock',
    role: 'ours',
    load: async () => (await import('./with-lock.js')).connector('with-lock'),
  },
  released: {
    label: 'the released version',
    role: 'reference',
    load: async () => (await import('./with-lock.js')).connector('released'),
  },
  'redis-semaphore': {
    label: 'redis-semaphore',
    role: 'peer',
    polls: true,
    autoPipelines: 'anywhere',
    load: async () => (await import('./redis-semaphore.js')).connect,
  },
  redlock: {
    label: '@sesamecare-oss/redlock',
    role: 'peer',
    polls: true,
    autoPipelines: 'outside Cluster', // There ioredis routes its scripts by the wrong argument.
    load: async () => (await import('./redlock.js')).connect,
  },
  murlock: {
    label: 'murlock',
    role: 'peer',
    polls: true,
    load: async () => (await import('./murlock.js')).connect,
  },
  'set-nx': {
    label: 'bare SET NX',
    role: 'reference',
    polls: true,
    autoPipelines: 'anywhere',
    load: async () => (await import('./set-nx.js')).connect,
  },
  floor: {
    label: 'our commands alone',
    role: 'reference',
    load: async () => (await import('./floor.js')).connect,
  },
  'no-lock': {
    label: 'no lock',
    role: 'reference',
    load: async () => (await import('./no-lock.js')).connect,
  },
} satisfies Record<string, Contender>;

export type ContenderName = keyof typeof contenders;

export const CONTENDERS: Record<ContenderName, Contender> = contenders;

/** The contenders of an ordinary comparison. */
export const FIELD: readonly ContenderName[] = [
  'with-lock',
  'redis-semaphore',
  'redlock',
  'murlock',
  'set-nx',
];
