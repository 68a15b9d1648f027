/** @jest-config-loader esbuild-register */
import type { Config } from 'jest';

/** Set by `npm run test:matrix`. */
const { MATRIX_IOREDIS, MATRIX_ORMS } = process.env;

/** The chaos run and the demo. Each keeps two cores busy, so `npm test` leaves them to `.ci/run`. */
const RUNS = '/apps/(chaos|demo)/test/.+\\.e2e-spec\\.ts$';

/** All that depends on the server and the client. */
const ON_OTHER_SERVERS: Config = {
  testRegex: '/with-lock/test/(contract/.+|faults/.+|released/locks)\\.spec\\.ts$',
};

const ON_OTHER_ORMS: Config = {
  testRegex: '/with-lock/test/(transactions|fence)/orms\\.spec\\.ts$',
  resolver: '<rootDir>/scripts/matrix/orm-resolver.cjs',
};

/** @param ioredis The package, or the path of the file, that answers to the name `ioredis`. */
function projectOn(ioredis: string): Config {
  return {
    roots: ['<rootDir>/packages', '<rootDir>/apps', '<rootDir>/libs'],
    testRegex: '(\\.|-)spec\\.ts$',
    modulePathIgnorePatterns: ['/dist/'],
    extensionsToTreatAsEsm: ['.ts'],
    globals: { IOREDIS_PACKAGE: ioredis, IN_MATRIX: MATRIX_IOREDIS !== undefined },
    moduleNameMapper: {
      ...(ioredis !== 'ioredis' && { '^ioredis$': ioredis }),
      '^nestjs-with-lock$': '<rootDir>/packages/with-lock/src/index.ts',
      '^nestjs-with-lock/(.+)$': '<rootDir>/packages/with-lock/src/$1/index.ts',
      '^@app/(.+)$': '<rootDir>/libs/$1/src/index.ts',
      '^(\\.{1,2}/.+)\\.js$': '$1',
    },
    transform: {
      '\\.ts$': [
        '@swc/jest',
        {
          jsc: {
            target: 'es2022',
            parser: { syntax: 'typescript', decorators: true },
            transform: { legacyDecorator: true, decoratorMetadata: true },
          },
        },
      ],
    },
  };
}

const config: Config = {
  projects: MATRIX_IOREDIS
    ? [
        {
          ...projectOn(MATRIX_IOREDIS),
          displayName: 'matrix',
          ...(MATRIX_ORMS ? ON_OTHER_ORMS : ON_OTHER_SERVERS),
        },
      ]
    : [
        { ...projectOn('ioredis'), displayName: 'main', testPathIgnorePatterns: [RUNS] },
        { ...projectOn('ioredis'), displayName: 'runs', testRegex: RUNS },
        {
          ...projectOn('ioredis5'),
          displayName: 'ioredis5',
          // How a client is set up and connects. The matrix runs the rest on ioredis 5.
          testRegex: '/faults/(addresses|connecting|credentials)\\.spec\\.ts$',
        },
      ],
  // Only a test that hangs should reach it, however little of a core its file gets.
  testTimeout: 90_000,
  testSequencer: './scripts/long-files-first.mjs',
  // Most files wait on servers and clocks of their own, so this many fit on two cores.
  maxWorkers: 8,
};

export default config;
