import { availableParallelism, cpus, totalmem, type } from 'node:os';
import { requirePeer } from '../repository.js';

const PACKAGES = [
  '@nestjs/core',
  'ioredis',
  'redis-semaphore',
  '@sesamecare-oss/redlock',
  'murlock',
];

/** The hardware, and every version but Node's. */
export function describeMachine(redisVersion: string): string {
  const model = cpus()[0]?.model ?? 'unknown';
  const processor = model === 'unknown' ? process.arch : `${process.arch}, ${model}`;
  const memory = Math.round(totalmem() / 2 ** 30);
  const versions = PACKAGES.map((name) => `${name} ${versionOf(name)}`);
  const hardware = `${availableParallelism()} cores (${processor}), ${memory} GiB, ${type()}`;
  return [hardware, redisVersion, ...versions].join(', ');
}

function versionOf(name: string): string {
  return (requirePeer(`${name}/package.json`) as { version: string }).version;
}
