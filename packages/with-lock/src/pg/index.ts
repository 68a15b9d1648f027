export { fenceTableSql } from './database/install.js';
export type { FenceOptions } from './database/table.js';
export { fenced } from './fenced.js';
export type { PgModule } from './fenced.js';
