import { join } from 'node:path';
import { parseArgs } from 'node:util';
import { CONTENDERS, type ContenderName } from './contenders/contenders.js';

export interface Options {
  readonly help: boolean;
  readonly workloads: readonly string[];
  /** Undefined leaves each workload its own. */
  readonly contenders: readonly ContenderName[] | undefined;
  readonly rounds: number;
  readonly seconds: number;
  readonly released: boolean;
  readonly profileDirectory: string | undefined;
  readonly writeDocs: boolean;
}

/** The workloads that are published for each version of Node. */
export const HEADLINE: readonly string[] = ['one-caller', 'distinct', 'hot-empty', 'hot-work'];

/** The released version has a flag of its own. */
const CONTENDER_NAMES = (Object.keys(CONTENDERS) as ContenderName[]).filter(
  (name) => name !== 'released',
);

/** What the paths of a workload's CPU profiles start with, if any are asked for. */
export function profileOf(workload: string, { profileDirectory }: Options): string | undefined {
  return profileDirectory && join(profileDirectory, workload);
}

export function usage(workloadNames: readonly string[]): string {
  return `Usage: npm run bench -- [options]

  -w, --workloads a,b    ${workloadNames.join(', ')}
      --headline         Only ${HEADLINE.join(', ')}
  -c, --contenders a,b   ${CONTENDER_NAMES.join(', ')}
  -r, --rounds N         Rounds for each contender (5)
  -s, --seconds N        Length of a round (0.5). Trials and longer loads scale with it.
      --released         Also run the released version in the comparisons and the route, and print the ratios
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
      headline: { type: 'boolean', default: false },
      released: { type: 'boolean', default: false },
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
  if (values.headline && values.workloads) throw new Error('Give --headline or --workloads');

  const notForDocs = (['contenders', 'profile'] as const).find((flag) => values[flag]);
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
    released: values.released,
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
