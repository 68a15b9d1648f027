export { Prisma, PrismaClient } from '../generated/postgres/client.js';
