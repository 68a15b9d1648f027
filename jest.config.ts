/** @jest-config-loader esbuild-register */
import type { Config } from 'jest';

const LOCK_TESTS = '<rootDir>/packages/with-lock/test';

/** @param ioredis The installed package that answers to the name `ioredis`. */
function projectOn(ioredis: string): Config {
  return {
    testRegex: '(\\.|-)spec\\.ts$',
    modulePathIgnorePatterns: ['/dist/'],
    extensionsToTreatAsEsm: ['.ts'],
    globals: { IOREDIS_PACKAGE: ioredis },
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
  projects: [
    {
      ...projectOn('ioredis'),
      displayName: 'main',
      roots: ['<rootDir>/packages', '<rootDir>/apps', '<rootDir>/libs'],
    },
    {
      ...projectOn('ioredis5'),
      displayName: 'ioredis5',
      roots: [`${LOCK_TESTS}/contract`, `${LOCK_TESTS}/faults`],
      testPathIgnorePatterns: ['/memory\\.spec\\.ts$'],
    },
  ],
  testTimeout: 30_000,
  // Most tests wait on servers and clocks, so this many fit on two cores.
  maxWorkers: 3,
};

export default config;
