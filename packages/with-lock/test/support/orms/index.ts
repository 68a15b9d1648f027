import { HAS_NEWEST_ORMS, type MysqlModule, type OrmModule } from './orm.js';

/** The newest versions of these two have other packages. */
export const loadPrisma = () =>
  HAS_NEWEST_ORMS ? import('./newest/prisma.js') : import('./prisma.js');
const loadSequelize = () =>
  HAS_NEWEST_ORMS ? import('./newest/sequelize.js') : import('./sequelize.js');

/** Each is loaded when it is asked for, since that takes up to a second. */
export const ORMS = {
  pg: async () => (await import('./pg.js')).pgModule,
  TypeORM: async () => (await import('./typeorm.js')).typeormModule,
  Prisma: async () => (await loadPrisma()).prismaModule,
  MikroORM: async () => (await import('./mikro-orm.js')).mikroOrmModule,
  Drizzle: async () => (await import('./drizzle.js')).drizzleModule,
  Sequelize: async () => (await loadSequelize()).sequelizeModule,
  kysely: async () => (await import('./kysely.js')).kyselyModule,
} satisfies Record<string, () => Promise<OrmModule>>;

export type OrmName = keyof typeof ORMS;

export const ORM_NAMES = Object.keys(ORMS) as OrmName[];

export const MYSQL_ORMS: Record<string, () => Promise<{ onMysql: MysqlModule }>> = {
  TypeORM: () => import('./typeorm.js'),
  // Prisma 8 has no package for MySQL yet.
  ...(!HAS_NEWEST_ORMS && { Prisma: () => import('./prisma.js') }),
  MikroORM: () => import('./mikro-orm.js'),
  Drizzle: () => import('./drizzle.js'),
  Sequelize: loadSequelize,
  kysely: () => import('./kysely.js'),
};
