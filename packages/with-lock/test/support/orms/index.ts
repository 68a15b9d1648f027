import type { OrmModule } from './orm.js';

/** Each is loaded when it is asked for, since that takes up to a second. */
export const ORMS = {
  pg: async () => (await import('./pg.js')).pgModule,
  TypeORM: async () => (await import('./typeorm.js')).typeormModule,
  Prisma: async () => (await import('./prisma.js')).prismaModule,
  MikroORM: async () => (await import('./mikro-orm.js')).mikroOrmModule,
  Drizzle: async () => (await import('./drizzle.js')).drizzleModule,
  Sequelize: async () => (await import('./sequelize.js')).sequelizeModule,
  kysely: async () => (await import('./kysely.js')).kyselyModule,
} satisfies Record<string, () => Promise<OrmModule>>;

export type OrmName = keyof typeof ORMS;

export const ORM_NAMES = Object.keys(ORMS) as OrmName[];
