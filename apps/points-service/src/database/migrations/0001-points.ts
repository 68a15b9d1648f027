import { type Kysely, sql } from 'kysely';

export async function up(db: Kysely<unknown>): Promise<void> {
  await sql`
    create table accounts (
      user_id text primary key,
      balance bigint not null default 0 check (balance between 0 and 9007199254740991),
      fence bigint not null
    );

    -- No index has id first, so a page can only be planned as a range of one user's entries.
    create table ledger_entries (
      user_id text not null references accounts,
      id bigint generated always as identity,
      kind text not null,
      amount bigint not null,
      balance_after bigint not null check (balance_after >= 0),
      counterparty text,
      reverses bigint,
      created_at timestamptz not null default now(),
      primary key (user_id, id)
    );
    create unique index ledger_entries_reversed_once on ledger_entries (reverses)
      where reverses is not null;

    create function refuse_change() returns trigger language plpgsql as $$
    begin
      raise exception '% is append-only', tg_table_name;
    end $$;
    create trigger append_only before update or delete or truncate on ledger_entries
      for each statement execute function refuse_change();

    create table sales (
      sale_id text primary key,
      stock bigint not null check (stock >= 0),
      price bigint not null check (price >= 0),
      sold bigint not null default 0,
      fence bigint not null
    );

    create table orders (
      sale_id text not null references sales,
      unit bigint not null,
      user_id text not null,
      entry_id bigint not null,
      primary key (sale_id, unit),
      foreign key (user_id, entry_id) references ledger_entries
    );

    create table receipts (
      key text primary key,
      fingerprint text not null,
      refusal_status smallint,
      body text not null,
      created_at timestamptz not null default now()
    );
  `.execute(db);
}
