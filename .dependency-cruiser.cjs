const LIBRARY = '^packages/with-lock/src/';
const NEST = '(^|/)node_modules/@nestjs/';
const IOREDIS = '(^|/)node_modules/ioredis';
const TESTS = 'spec\\.ts$';

const within = (...names) => `${LIBRARY}(${names.join('|')})`;
const ADD_ONS = ['testing/', 'pg/', 'otel/', 'health/', 'cli/'];

/** The folders of each part, from the bottom up. The part's own files stand above all of them. */
const LAYERS = {
  '': ['common', 'keys', 'lock', 'redis', 'pg', 'nest', 'testing', 'otel', 'health', 'cli'],
  'lock/': ['store', 'support', 'key', 'holder', 'scope', 'fencing', 'call', 'election'],
  'redis/': [
    'client',
    'format',
    'scripts',
    'history',
    'servers',
    'requests',
    'loss',
    'supervisor',
    'operations',
  ],
  'pg/': ['statements', 'wire', 'database', 'protocol', 'driver'],
  'nest/': ['common', 'options', 'handlers', 'decorator', 'leader', 'schedule', 'transactions'],
  'nest/transactions/': ['hooks', 'adapters'],
  'cli/': ['common', 'check'],
};

const forbid = (name, comment, from, to) => ({ name, comment, severity: 'error', from, to });

/** @type {import('dependency-cruiser').IConfiguration} */
module.exports = {
  forbidden: [
    forbid('no-cycles', 'Imports form no cycle, not even for types.', {}, { circular: true }),
    forbid(
      'imports-resolve',
      'The other rules are blind to an import that does not resolve.',
      {},
      { couldNotResolve: true, pathNot: '/dist/libs/' },
    ),
    forbid(
      'core-stands-alone',
      'lock/ and keys/ know neither Nest nor Redis. They may use common/.',
      { path: within('lock/', 'keys/'), pathNot: TESTS },
      { path: [IOREDIS, within('redis/', 'nest/', 'index\\.ts', ...ADD_ONS)] },
    ),
    forbid(
      'store-knows-no-nest',
      'redis/ serves the core, and knows nothing above it.',
      { path: within('redis/'), pathNot: TESTS },
      { path: within('nest/', 'index\\.ts', ...ADD_ONS) },
    ),
    forbid(
      'fence-knows-little-of-the-engine',
      'pg/ sees the engine through lock/fencing, held keys and the async context, and imports no package.',
      { path: within('pg/'), pathNot: TESTS },
      {
        pathNot: within(
          'pg/',
          'common/',
          'lock/fencing/',
          'lock/holder/held-key',
          'lock/scope/context',
        ),
        dependencyTypesNot: ['core'],
      },
    ),
    ...Object.entries(LAYERS).flatMap(([part, layers]) =>
      layers.map((layer, index) =>
        forbid(
          'folders-in-layers',
          'A folder imports only those below it, so no two import each other.',
          { path: within(`${part}${layer}/`) },
          {
            path: within(part),
            pathNot: within(...layers.slice(0, index + 1).map((below) => `${part}${below}/`)),
          },
        ),
      ),
    ),
    forbid(
      'nest-only-at-the-edge',
      'Only nest/, errors.ts and the add-on entry points import Nest.',
      { path: LIBRARY, pathNot: [within('nest/', 'common/errors\\.ts', ...ADD_ONS), TESTS] },
      { path: NEST },
    ),
    forbid(
      'main-entry-needs-no-add-on',
      'The main entry point loads without the optional peers.',
      { path: LIBRARY, pathNot: [within(...ADD_ONS), TESTS] },
      { path: [within(...ADD_ONS), 'node_modules/(@nestjs/terminus|@opentelemetry)/'] },
    ),
    forbid(
      'library-ships-alone',
      'The library imports nothing that its users will not have.',
      { path: LIBRARY, pathNot: TESTS },
      { pathNot: [LIBRARY, `^node_modules/(${shippedPackages()})/`], dependencyTypesNot: ['core'] },
    ),
    forbid(
      'sample-uses-public-names',
      "The sample imports the library as users do: from 'nestjs-with-lock' and its entry points.",
      { path: '^apps/points-service/src/' },
      { path: '^packages/', dependencyTypesNot: ['aliased-tsconfig-paths'] },
    ),
  ],
  options: {
    doNotFollow: { path: ['node_modules', '^dist/'] },
    // The package's consumers have dependencies of their own, installed outside the checkout.
    // The newest ORMs are installed only by the matrix.
    exclude: {
      path: [
        '^packages/with-lock/(dist|test/package|test/support/orms/newest)/',
        '^libs/prisma/generated/',
      ],
    },
    tsPreCompilationDeps: true,
    tsConfig: { fileName: 'tsconfig.json' },
    enhancedResolveOptions: {
      exportsFields: ['exports'],
      conditionNames: ['import', 'require', 'node', 'default', 'types'],
      mainFields: ['main', 'types'],
    },
  },
};

function shippedPackages() {
  const { dependencies, peerDependencies } = require('./package.json');
  return Object.keys({ ...dependencies, ...peerDependencies }).join('|');
}
