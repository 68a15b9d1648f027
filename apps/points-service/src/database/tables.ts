import type { Generated, GeneratedAlways } from 'kysely';

export type EntryKind =
  'earn' | 'spend' | 'check-in' | 'correction' | 'reversal' | 'transfer' | 'order';

export interface Tables {
  accounts: {
    userId: string;
    balance: number;
  };
  ledgerEntries: {
    userId: string;
    id: GeneratedAlways<number>;
    kind: EntryKind;
    amount: number;
    balanceAfter: number;
    counterparty: string | null;
    reverses: number | null;
  };
  sales: {
    saleId: string;
    stock: number;
    price: number;
    sold: Generated<number>;
  };
  orders: {
    saleId: string;
    unit: number;
    userId: string;
    entryId: number;
  };
  receipts: {
    key: string;
    fingerprint: string;
    /** Null for a write that succeeded. */
    refusalStatus: number | null;
    /** JSON, as it was sent. */
    body: string;
  };
}
