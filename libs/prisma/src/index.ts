export { Prisma, PrismaClient } from '../generated/client.js';
