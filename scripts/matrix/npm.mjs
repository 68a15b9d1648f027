import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { ROOT, run } from '../shell.mjs';
import { fetchedOnce } from './workspace.mjs';

const { engines, peerDependencies } = manifestIn(ROOT);
const lowestOf = (range) => /[\d.]+/.exec(range)[0];

export const NODES = { 20: lowestOf(engines.node), 22: '22', 24: '24' };
export const IOREDIS_VERSIONS = {
  lowest: lowestOf(peerDependencies.ioredis),
  newest: peerDependencies.ioredis,
};

/** The newest major version of each ORM. TypeORM's is the one that `npm test` has. */
export const ORM_VERSIONS = {
  newest: {
    '@mikro-orm/core': '7',
    '@mikro-orm/decorators': '7',
    '@mikro-orm/mysql': '7',
    '@mikro-orm/nestjs': '7',
    '@mikro-orm/postgresql': '7',
    '@prisma/orm-family-sql': '8',
    '@prisma/orm-framework': '8',
    '@prisma/orm-postgres': '8',
    '@prisma/orm-target-postgres': '8',
    '@sequelize/core': '^7.0.0-alpha.48',
    '@sequelize/mysql': '^7.0.0-alpha.48',
    '@sequelize/postgres': '^7.0.0-alpha.48',
    'drizzle-orm': '1.0.0-rc.6',
    kysely: '0.29',
    'temporal-polyfill': '1',
  },
};

/** Gives a folder that has them. Their peers, such as Nest, are the repository's own. */
export function fetchOrms(name) {
  return fetchProject(`orms-${name}`, ORM_VERSIONS[name], [
    '--ignore-scripts',
    '--legacy-peer-deps',
  ]);
}

/** Gives the path of the program. */
export async function fetchNode(name) {
  return join(await fetchPackage('node', name, NODES[name]), 'bin/node');
}

/** With no name, it gives the repository's own. */
export async function fetchIoredis(name) {
  const folder = name
    ? await fetchPackage('ioredis', name, IOREDIS_VERSIONS[name])
    : join(ROOT, 'node_modules/ioredis');
  const { main, version } = manifestIn(folder);
  return { entry: join(folder, main), version };
}

async function fetchPackage(name, label, range) {
  // The package `node` gets its program in an install script.
  const options = [`--ignore-scripts=${name !== 'node'}`];
  const project = await fetchProject(`${name}-${label}`, { [name]: range }, options);
  return join(project, 'node_modules', name);
}

function fetchProject(name, dependencies, options) {
  return fetchedOnce(name, (folder) => {
    writeFileSync(join(folder, 'package.json'), JSON.stringify({ dependencies }));
    return run('npm', ['install', '--no-audit', '--no-fund', ...options], { cwd: folder });
  });
}

function manifestIn(folder) {
  return JSON.parse(readFileSync(join(folder, 'package.json'), 'utf8'));
}
