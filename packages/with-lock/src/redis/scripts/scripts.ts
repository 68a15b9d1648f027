// scripts/build-lua.mjs writes lua.generated.ts from the .lua files of this folder.
import { SOURCES } from './lua.generated.js';
import { script } from './script.js';

export {
  DEFAULT_GRACE,
  LONGEST_PLACE,
  POLL_INTERVAL,
  SHORTEST_GRACE,
  SHORTEST_PLACE,
  USUAL_FENCES,
} from './lua.generated.js';

export const ACQUIRE = script('with state', SOURCES.acquire);
export const HEARTBEAT = {
  /** With the state and the backup, where one slot has all keys. */
  forOneSlot: script('with state', SOURCES.heartbeat).withBackup,
  forManySlots: script('without state', SOURCES.heartbeat).plain,
};
export const FORCE_RELEASE = script('with state', SOURCES['force-release']);
export const INSPECT = script('with state', SOURCES.inspect);
export const RECHECK = script('without state', SOURCES.recheck);
export const RELEASE = script('with state', SOURCES.release);
export const RENEW = script('without state', SOURCES.renew);
export const RESUME = script('with state', SOURCES.resume);
export const TAKE_BACK = script('with state', SOURCES['take-back']);
export const WITHDRAW = script('with state', SOURCES.withdraw);
export const TRY_PUBLISH = script('without state', SOURCES['try-publish']).plain;
