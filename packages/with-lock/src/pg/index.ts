export { fenced } from './fenced.js';
export type { PgModule } from './fenced.js';
export { fenceTableSql } from './table.js';
export type { FenceOptions } from './table.js';
