import { parseArgs } from 'node:util';
import { CONTENDERS, type ContenderName } from './contenders/contenders.js';

export interface Options {
  readonly help: boolean;
  readonly workloads: readonly string[];
  /** Undefined leaves each workload its own. */
  readonly contenders: readonly ContenderName[] | undefined;
  readonly rounds: number;
  readonly seconds: number;
  readonly scale: number;
  readonly released: boolean;
  readonly trials: boolean;
  readonly profileDirectory: string | undefined;
  readonly writeDocs: boolean;
}

/** The workloads that are published for each version of Node. */
export const HEADLINE: readonly string[] = ['one-caller', 'distinct', 'hot-empty', 'hot-work'];

/** The released version has a flag of its own. */
const CONTENDER_NAMES = (Object.keys(CONTENDERS) as ContenderName[]).filter(
  (name) => name !== 'released',
);

export function scaled(count: number, { scale }: Options): number {
  return Math.ceil(count * scale);
}

export function usage(workloadNames: readonly string[]): string {
  return `Usage: npm run bench -- [options]

  -w, --workloads a,b    ${workloadNames.join(', ')}
      --headline         Only ${HEADLINE.join(', ')}
  -c, --contenders a,b   ${CONTENDER_NAMES.join(', ')}
  -r, --rounds N         Rounds for each contender (5)
  -s, --seconds N        Length of a round (0.5). Warm-ups, trials and longer loads scale with it.
      --scale SHARE      Shrink the workloads of many apps, keys, slots or rows to this share of their size (1)
      --released         Also run the released version, built from the history, and compare with it
      --skip-trials      Give each peer its usual best setting, without trying the others
      --profile DIR      Write a V8 CPU profile of each worker to DIR
      --write-docs       Publish the workloads of this run in docs/performance.md
  -h, --help`;
}

export function parseOptions(args: string[], workloadNames: readonly string[]): Options {
  const { values } = parseArgs({
    args,
    options: {
      workloads: { type: 'string', short: 'w' },
      contenders: { type: 'string', short: 'c' },
      rounds: { type: 'string', short: 'r', default: '5' },
      seconds: { type: 'string', short: 's', default: '0.5' },
      scale: { type: 'string' },
      headline: { type: 'boolean', default: false },
      released: { type: 'boolean', default: false },
      'skip-trials': { type: 'boolean', default: false },
      profile: { type: 'string' },
      'write-docs': { type: 'boolean', default: false },
      help: { type: 'boolean', short: 'h', default: false },
    },
  });

  const rounds = Number(values.rounds);
  if (!Number.isInteger(rounds) || rounds < 1) {
    throw new Error('--rounds must be a whole number, 1 or more');
  }
  const seconds = Number(values.seconds);
  if (!(seconds >= 0.1 && seconds <= 60)) throw new Error('--seconds must be from 0.1 to 60');
  const scale = Number(values.scale ?? 1);
  if (!(scale > 0 && scale <= 1)) throw new Error('--scale must be above 0, and 1 at most');
  if (values.headline && values.workloads) throw new Error('Give --headline or --workloads');

  const notForDocs = (['contenders', 'scale', 'skip-trials', 'profile'] as const).find(
    (flag) => values[flag],
  );
  if (values['write-docs'] && notForDocs) {
    throw new Error(`--write-docs needs a plain run: leave out --${notForDocs}`);
  }

  return {
    help: values.help,
    workloads:
      choose('workload', values.workloads, workloadNames) ??
      (values.headline ? HEADLINE : workloadNames),
    contenders: choose('contender', values.contenders, CONTENDER_NAMES),
    rounds,
    seconds,
    scale,
    released: values.released,
    trials: !values['skip-trials'],
    profileDirectory: values.profile,
    writeDocs: values['write-docs'],
  };
}

function choose<Name extends string>(
  kind: string,
  list: string | undefined,
  known: readonly Name[],
): Name[] | undefined {
  return list?.split(',').map((name) => {
    if (known.includes(name as Name)) return name as Name;
    throw new Error(`There is no ${kind} ${JSON.stringify(name)}. Choose from ${known.join(', ')}`);
  });
}
