import type { Adapter } from '../hooks/adapter.js';
import { clsTransactional } from './cls-transactional.js';
import { drizzle } from './drizzle.js';
import { eventEmitter } from './event-emitter.js';
import { kysely } from './kysely.js';
import { mikroOrm } from './mikro-orm.js';
import { prisma8 } from './prisma-8.js';
import { prisma } from './prisma.js';
import { sequelize } from './sequelize.js';
import { typeorm } from './typeorm.js';

export const ADAPTERS: readonly Adapter<unknown>[] = [
  clsTransactional,
  drizzle,
  eventEmitter,
  kysely,
  mikroOrm,
  prisma,
  prisma8,
  sequelize,
  typeorm,
];
