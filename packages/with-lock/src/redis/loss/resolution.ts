import { randomUUID } from 'node:crypto';
import type { Mismatch, Resolution } from '../history/messages.js';
import type { Server } from '../servers/server.js';
import type { Graces } from './graces.js';
import { judge } from './verdict.js';

interface Found {
  readonly mismatch: Mismatch;
  readonly slot: number;
  /** When the heartbeat that found it was sent. */
  readonly sentAt: number;
}

/** Has `judge` weigh a mismatch together with all that this app knows of the server. */
export function resolveMismatch(
  { mismatch, slot, sentAt }: Found,
  server: Server,
  graces: Graces,
  overlap: number,
): Resolution {
  const { history } = server;
  const { epoch, eviction, membership, lostAfter } = history;
  // The server read its clock after `sentAt`, so no time comes out too early.
  const onItsClock = (time: number): number => Math.ceil(mismatch.now - Math.max(sentAt - time, 0));
  // A lease that is older than a whole grace is trusted by nobody.
  const isRecent = sentAt - lostAfter < graces.wholeLength(server);
  const newList = judge({
    found: mismatch,
    server: {
      identity: epoch.info.identity ?? '',
      showsEveryEpoch: epoch.info.showsEveryEpoch,
      wasPromoted: epoch.info.promoted && epoch.info.showsEveryEpoch,
      since: onItsClock(epoch.since),
      mayEvict: eviction.needsBackup,
      hasEvicted: eviction.hasEvicted,
      overlap,
    },
    app: {
      lastHeartbeat: membership.lastHeartbeatIn(slot),
      backupSince: eviction.backupSince,
      memory: membership.remembered,
      lostAfter: isRecent ? onItsClock(lostAfter) : -Infinity,
      hasSeenNoLoss: history.hasSeenNoLoss,
      hasUsedEarlierEpoch: history.hasUsedEarlierEpoch,
      isTest: graces.isTest,
      restartGrace: graces.restartGrace,
    },
  });
  return {
    listName: mismatch.list?.name ?? '',
    isComplete: mismatch.list?.isComplete ?? false,
    backupSince: mismatch.backupSince,
    newList,
    newName: newList ? randomUUID() : '',
  };
}
