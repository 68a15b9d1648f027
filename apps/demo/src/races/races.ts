import { cacheEntry } from './cache-entry.js';
import { doubleSubmit } from './double-submit.js';
import { flashSale } from './flash-sale.js';
import { frozenHolder } from './frozen-holder.js';
import { ledger } from './ledger.js';
import type { Race } from './race.js';

export const races: readonly Race[] = [ledger, flashSale, cacheEntry, doubleSubmit, frozenHolder];
