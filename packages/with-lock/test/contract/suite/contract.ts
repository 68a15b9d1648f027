import { describe } from '@jest/globals';
import { IS_MATRIX } from '../../support/matrix.js';
import { RedisStage } from '../../support/redis-stage.js';
import type { Stage } from '../../support/stage.js';
import { callOptions } from './call-options.js';
import { contexts } from './contexts.js';
import { crossings, crossingsInRedis, ticketsInScopes, ticketsOnCluster } from './crossings.js';
import { onOneInstance, terms } from './elections.js';
import { fallbacks } from './fallbacks.js';
import { flights } from './flights.js';
import { fairness, wakeUps } from './fairness.js';
import { fences, fencesAfterDataLoss } from './fences.js';
import { blockedEventLoop, harmless } from './harmless.js';
import { holdLimits } from './hold-limits.js';
import { leftovers, leftoversInRedis } from './leftovers.js';
import { lists, listsInRedis } from './lists.js';
import { loss } from './loss.js';
import { nesting, nestingInRedis } from './nesting.js';
import { oneHolder } from './one-holder.js';
import { askingHolders, operating } from './operating.js';
import { plainKeys } from './plain-keys.js';
import { processes } from './processes.js';
import { scopes } from './scopes.js';
import { leaders, sharing, tickets } from './sharing.js';
import { shutdown } from './shutdown.js';
import { spellings } from './spellings.js';
import { withTicket } from './with-ticket.js';

type Store = 'memory' | 'single' | 'cluster' | 'sentinel';

// Where `npm test` runs a part of the contract, by what that part depends on.
/** The engine alone, which is the same on every store. */
const ENGINE: Store[] = ['memory'];
/** What a store does with a request. */
const STORE: Store[] = [...ENGINE, 'single'];
/** Also in which slot, and on which server, a key is. */
const SLOTS: Store[] = [...STORE, 'cluster'];
/** Also how the primary is found, and proved to be one. */
const SERVERS: Store[] = [...SLOTS, 'sentinel'];

/** What holds on every store, and then what holds on every kind of Redis. The matrix runs all of it. */
export function describeContract(stage: Stage, store: Store): void {
  const part = (title: string, stores: Store[], tests: () => void) => {
    if (IS_MATRIX || stores.includes(store)) describe(title, tests);
  };
  part('one holder', SERVERS, () => oneHolder(stage));
  part('nesting', ENGINE, () => nesting(stage));
  part('fairness', SERVERS, () => fairness(stage));
  part('lists', SLOTS, () => lists(stage));
  part('fences', SLOTS, () => fences(stage));
  part('loss', STORE, () => loss(stage));
  part('call options', STORE, () => callOptions(stage));
  part('minHold and maxHold', STORE, () => holdLimits(stage));
  part('async contexts', STORE, () => contexts(stage));
  part('the process around a call', ENGINE, () => harmless(stage));
  part('a blocked event loop', SERVERS, () => blockedEventLoop(stage));
  part('a scope', ENGINE, () => scopes(stage));
  part('an id in a key', SLOTS, () => spellings(stage));
  part('shutdown', STORE, () => shutdown(stage));
  part('a leader', STORE, () => leaders(stage));
  part('a term', ENGINE, () => terms(stage));
  part('@OnOneInstance', STORE, () => onOneInstance(stage));
  part('a single flight', ENGINE, () => flights(stage));
  part('withTicket', SLOTS, () => withTicket(stage));
  part('a shared key', STORE, () => sharing(stage));
  part('a ticket', SERVERS, () => tickets(stage));
  part('a ticket in a scope', SLOTS, () => ticketsInScopes(stage));
  part('where features meet', STORE, () => crossings(stage));
  part('operating', SLOTS, () => operating(stage));
  part('leftovers', SLOTS, () => leftovers(stage));
  if (!(stage instanceof RedisStage)) return;
  describe('in Redis', () => {
    part('nesting', STORE, () => nestingInRedis(stage));
    part('wake-ups', STORE, () => wakeUps(stage));
    part('lists', SERVERS, () => listsInRedis(stage));
    part('fences', SLOTS, () => fencesAfterDataLoss(stage));
    part('where features meet', SERVERS, () => crossingsInRedis(stage));
    part('onUnavailable', STORE, () => fallbacks(stage));
    if (store === 'cluster') describe('a ticket', () => ticketsOnCluster(stage));
    part('operating', SERVERS, () => askingHolders(stage));
    part('plain keys', SLOTS, () => plainKeys(stage));
    part('leftovers', SERVERS, () => leftoversInRedis(stage));
    part('processes', STORE, () => processes(stage));
  });
}
