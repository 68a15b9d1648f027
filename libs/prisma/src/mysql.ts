export { PrismaClient } from '../generated/mysql/client.js';
