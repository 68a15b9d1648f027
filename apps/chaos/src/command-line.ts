import { join } from 'node:path';
import { parseArgs } from 'node:util';
import { faultsOf } from './faults/catalog.js';
import type { FaultName } from './faults/names.js';
import { LOCKS, type Settings, TOPOLOGIES, type TopologyName } from './settings.js';

export const USAGE = `Usage: npm run chaos -- [options]

  --topology single|sentinel|cluster  Default: single.
  --lock ours|set-nx                  Default: ours.
  --plain-pg                          Leaves fenced(pg) out, so that PostgreSQL loses updates.
  --seed <number>                     Fixes the schedule of faults. Default: 1.
  --duration <seconds>                Default: until each fault has struck once.
  --faults <name,name>                Default: all that the topology has.
  --classic                           One key, and its holder frozen again and again. Default: 60 s.
  --ttl <ms>                          The lease. Faults and work scale with it. Default: 5000.
                                      At 10000, three of the five workers have the default options.
  --confirm-replicas                  Sets confirmReplicas to 1.
  --out <directory>                   Default: under .data/chaos.`;

const OPTIONS = {
  topology: { type: 'string', default: 'single' },
  lock: { type: 'string', default: 'ours' },
  'plain-pg': { type: 'boolean', default: false },
  seed: { type: 'string', default: '1' },
  duration: { type: 'string' },
  faults: { type: 'string' },
  classic: { type: 'boolean', default: false },
  ttl: { type: 'string', default: '5000' },
  'confirm-replicas': { type: 'boolean', default: false },
  out: { type: 'string' },
  help: { type: 'boolean', short: 'h', default: false },
} as const;

// Braces choose a key's slot on Cluster, so one key has them.
const KEYS = ['account:a', 'account:b', 'account:c', 'account:{d}'];
const DEFAULT_REDIS_TIMEOUT = 2_000;
const CLASSIC_SECONDS = '60';
// The checks keep every call in memory.
const MOST_SECONDS = 4 * 3_600;

/** Throws, naming the option, for anything that it can't use. */
export function parseCommandLine(args: string[]): Settings | 'help' {
  const { values } = parseArgs({ args, options: OPTIONS });
  if (values.help) return 'help';
  const { classic, 'confirm-replicas': confirms } = values;
  const topology = oneOf('topology', values.topology, TOPOLOGIES);
  const lock = oneOf('lock', values.lock, LOCKS);
  const seed = wholeNumber('seed', values.seed, 0, Number.MAX_SAFE_INTEGER);
  const ttl = wholeNumber('ttl', values.ttl, 500, 10_000);
  const duration = values.duration ?? (classic ? CLASSIC_SECONDS : undefined);
  if (classic && values.faults !== undefined) {
    throw new Error('--classic only freezes, so it does not go with --faults.');
  }
  if (confirms && (topology === 'single' || lock !== 'ours')) {
    throw new Error('--confirm-replicas needs our lock, and --topology sentinel or cluster.');
  }
  return {
    topology,
    lock,
    plainPg: values['plain-pg'] || lock !== 'ours',
    seed,
    duration:
      duration === undefined ? 0 : 1_000 * wholeNumber('duration', duration, 1, MOST_SECONDS),
    classic,
    faults: classic ? ['freeze'] : chosenFaults(values.faults, topology),
    keys: classic ? KEYS.slice(0, 1) : KEYS,
    sharing: lock === 'ours' && !classic,
    ttl,
    redisTimeout: Math.min(Math.round(ttl / 2), DEFAULT_REDIS_TIMEOUT),
    confirmReplicas: confirms ? 1 : 0,
    out:
      values.out ??
      join('.data', 'chaos', `${classic ? 'classic' : topology}-${lock}-${seed}-${ttl}`),
  };
}

function chosenFaults(list: string | undefined, topology: TopologyName): FaultName[] {
  const possible = faultsOf(topology);
  if (list === undefined) return possible;
  return [...new Set(list.split(','))].map((name) => oneOf('faults', name, possible));
}

function oneOf<T extends string>(option: string, text: string, choices: readonly T[]): T {
  const choice = choices.find((candidate) => candidate === text);
  if (choice !== undefined) return choice;
  throw new Error(`--${option} takes ${choices.join(', ')}; not ${JSON.stringify(text)}.`);
}

function wholeNumber(option: string, text: string, least: number, most: number): number {
  const value = Number(text);
  if (/^\d+$/.test(text) && value >= least && value <= most) return value;
  throw new Error(
    `--${option} takes a whole number from ${least} to ${most}; not ${JSON.stringify(text)}.`,
  );
}
