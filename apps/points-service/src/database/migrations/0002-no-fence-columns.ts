import { type Kysely, sql } from 'kysely';

/**
 * The driver fences every table, so none needs a column for it. Each write of an older instance names
 * these columns. So one that is still running fails, and can't write past a fence that it does not know.
 */
export async function up(db: Kysely<unknown>): Promise<void> {
  await sql`
    alter table accounts drop column fence;
    alter table sales drop column fence;
  `.execute(db);
}
