// Runs the contract, the faults and the released version in full, on other servers, Nodes and ioredis
// versions, and the suites of the ORMs on their newest versions. jest.config.ts chooses the files.
import { delimiter, dirname } from 'node:path';
import { parseArgs } from 'node:util';
import { generatePrismaClients } from '../setup/prisma.mjs';
import { installPrograms } from '../setup/programs.mjs';
import { run, ScriptError } from '../shell.mjs';
import { fetchServer, SERVERS } from './debian.mjs';
import {
  fetchIoredis,
  fetchNode,
  fetchOrms,
  IOREDIS_VERSIONS,
  NODES,
  ORM_VERSIONS,
} from './npm.mjs';
import { outputOf } from './workspace.mjs';

/** Each server but Redis 6.0, each Node and each ioredis is in at least one. */
const COMBINATIONS = [
  { server: 'redis-7', node: '20', ioredis: 'lowest' },
  { server: 'redis-8', node: '22', ioredis: 'newest' },
  { server: 'valkey-8', node: '22', ioredis: 'lowest' },
  { server: 'valkey-9', node: '24', ioredis: 'newest' },
  { node: '24', orms: 'newest' },
];

const CHOICES = { server: SERVERS, node: NODES, ioredis: IOREDIS_VERSIONS, orms: ORM_VERSIONS };

const USAGE = `Usage: npm run test:matrix -- [options] [-- arguments for jest]
${Object.entries(CHOICES)
  .map(([name, choices]) => `  --${name} ${Object.keys(choices).join('|')}`)
  .join('\n')}
With any option it runs that one combination, and what is not named is as installed.
With --orms it runs the suites of the ORMs alone. The newest need Node 22 or later.`;

export async function runMatrix(args) {
  const { chosen, jestArgs } = readArguments(args);
  const results = [];
  for (const combination of Object.keys(chosen).length > 0 ? [chosen] : COMBINATIONS) {
    const { title, env } = await prepare(combination);
    console.error(`\n== ${title}`);
    results.push({ title, passed: await passes(jestArgs, env) });
  }
  console.error();
  for (const { title, passed } of results)
    console.error(`${passed ? 'ok    ' : 'FAILED'} ${title}`);
  if (results.some(({ passed }) => !passed)) throw new ScriptError('The matrix failed.');
}

function readArguments(args) {
  const options = Object.fromEntries(
    Object.keys(CHOICES).map((name) => [name, { type: 'string' }]),
  );
  const { values, positionals } = parseArgs({ args, options, strict: false });
  for (const [name, value] of Object.entries(values)) {
    if (!Object.hasOwn(CHOICES[name] ?? {}, value)) throw new ScriptError(USAGE, 2);
  }
  return { chosen: values, jestArgs: positionals };
}

/** The tests take `redis-server` and `node` from the PATH, and jest.config.ts reads the rest. */
async function prepare({ server, node, ioredis, orms }) {
  const programs = [server && (await fetchServer(server)), node && (await fetchNode(node))];
  const client = await fetchIoredis(ioredis);
  const folders = programs.filter(Boolean).map((program) => dirname(program));
  const PATH = [...folders, process.env.PATH].join(delimiter);
  const env = { ...process.env, PATH, MATRIX_IOREDIS: client.entry };
  if (orms) env.MATRIX_ORMS = await prepareOrms(orms);
  const versions = [
    server ? describeServer(outputOf('redis-server', ['--version'], env)) : 'the installed server',
    `Node ${outputOf('node', ['--print', 'process.versions.node'], env)}`,
    `ioredis ${client.version}`,
    ...(orms ? [`the ${orms} ORMs`] : []),
  ];
  return { title: versions.join(', '), env };
}

async function prepareOrms(name) {
  await installPrograms(['PostgreSQL', 'PgBouncer', 'MariaDB']);
  await generatePrismaClients();
  return fetchOrms(name);
}

function describeServer(banner) {
  return banner.replace(/^(\w+) server v=(\S+).*/is, '$1 $2');
}

/** Not through `npm run`, which would be free to choose another Node. */
async function passes(jestArgs, env) {
  const node = [
    '--experimental-vm-modules',
    '--disable-warning=ExperimentalWarning',
    '--expose-gc',
  ];
  try {
    await run('node', [...node, 'node_modules/jest/bin/jest.js', ...jestArgs], { env });
    return true;
  } catch (error) {
    if (error instanceof ScriptError) return false;
    throw error;
  }
}
