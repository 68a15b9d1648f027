export { fenceTableSql } from './database/install.js';
export type { FenceOptions } from './database/options.js';
export { fenced } from './fenced.js';
export type { PgModule } from './fenced.js';
