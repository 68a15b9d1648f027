import { availableParallelism, cpus, totalmem, type } from 'node:os';
import type { Options } from '../options.js';
import { requirePeer } from '../repository.js';

const PACKAGES = [
  '@nestjs/core',
  'ioredis',
  'redis-semaphore',
  '@sesamecare-oss/redlock',
  'murlock',
];

export function describeMachine(redisVersion: string, { rounds, seconds }: Options): string {
  const model = cpus()[0]?.model ?? 'unknown';
  const processor = model === 'unknown' ? process.arch : `${process.arch}, ${model}`;
  const memory = Math.round(totalmem() / 2 ** 30);
  const versions = PACKAGES.map((name) => `${name} ${versionOf(name)}`);
  return (
    `${availableParallelism()} cores (${processor}), ${memory} GiB, ${type()}. ` +
    `Node ${process.versions.node}, ${redisVersion}, ${versions.join(', ')}. ` +
    `Run on ${new Date().toISOString().slice(0, 10)}, ` +
    `with \`--rounds ${rounds} --seconds ${seconds}\`.`
  );
}

function versionOf(name: string): string {
  return (requirePeer(`${name}/package.json`) as { version: string }).version;
}
