import { parseArgs } from 'node:util';
import { CONTENDERS, type ContenderName } from './contenders/contenders.js';

export interface Options {
  readonly help: boolean;
  readonly workloads: readonly string[];
  /** Undefined leaves each workload its own. */
  readonly contenders: readonly ContenderName[] | undefined;
  readonly rounds: number;
  readonly seconds: number;
  readonly trials: boolean;
  readonly profileDirectory: string | undefined;
  readonly writeDocs: boolean;
}

const CONTENDER_NAMES = Object.keys(CONTENDERS) as ContenderName[];

export function usage(workloadNames: readonly string[]): string {
  return `Usage: npm run bench -- [options]

  -w, --workloads a,b    ${workloadNames.join(', ')}
  -c, --contenders a,b   ${CONTENDER_NAMES.join(', ')}
  -r, --rounds N         Rounds for each contender (5)
  -s, --seconds N        Length of a round (0.75). Warm-ups, trials and the steady load scale with it.
      --skip-trials      Give each peer its usual best setting, without trying the others
      --profile DIR      Write a V8 CPU profile of each worker to DIR
      --write-docs       Rewrite the figures and charts of docs/performance.md from this run
  -h, --help`;
}

export function parseOptions(args: string[], workloadNames: readonly string[]): Options {
  const { values } = parseArgs({
    args,
    options: {
      workloads: { type: 'string', short: 'w' },
      contenders: { type: 'string', short: 'c' },
      rounds: { type: 'string', short: 'r', default: '5' },
      seconds: { type: 'string', short: 's', default: '0.75' },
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

  const notForDocs = (['workloads', 'contenders', 'skip-trials', 'profile'] as const).find(
    (flag) => values[flag],
  );
  if (values['write-docs'] && notForDocs) {
    throw new Error(`--write-docs needs one whole, plain run: leave out --${notForDocs}`);
  }

  return {
    help: values.help,
    workloads: choose('workload', values.workloads, workloadNames) ?? workloadNames,
    contenders: choose('contender', values.contenders, CONTENDER_NAMES),
    rounds,
    seconds,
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
