import type { INestApplication, Type } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { ExpressAdapter } from '@nestjs/platform-express';
import { allowRequire } from './require-esm.js';
import type { Stage } from './stage.js';

await allowRequire('@fastify/middie', 'path-to-regexp');
const { FastifyAdapter } = await import('@nestjs/platform-fastify');

export const HTTP_PLATFORMS = ['Express', 'Fastify'] as const;

export async function serve(
  stage: Stage,
  platform: (typeof HTTP_PLATFORMS)[number],
  root: Type,
  configure?: (app: INestApplication) => unknown,
) {
  const adapter =
    platform === 'Express'
      ? new ExpressAdapter()
      : new FastifyAdapter({ forceCloseConnections: true });
  const options = { abortOnError: false, forceCloseConnections: true };
  const app = stage.closeLater(await NestFactory.create(root, adapter, options));
  configure?.(app);
  await app.listen(0, '127.0.0.1');
  return { app, url: await app.getUrl() };
}
