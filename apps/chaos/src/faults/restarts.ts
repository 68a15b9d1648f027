import { setTimeout as sleep } from 'node:timers/promises';
import { type FaultProxy, waitFor } from '@app/dev-servers';
import { LONG_TTL } from '../settings.js';
import { cutOff } from './network-faults.js';
import { pickRival, type Prepare, type Strike } from './strike.js';

const SNAPSHOT_WORK = 200;
/** How long the late starter has the server to itself, in leases. */
const HEAD_START = 0.4;

export const restartEmpty: Prepare = async (strike) => () => restart(strike);

/** It is saved just before it stops. */
export const restartWithData: Prepare = async (strike) => async () =>
  restart(strike, await (await strike.stage.topology.primaryOf(strike.redisKey)).snapshot());

/** In the snapshot, the key belongs to an earlier holder whose lease has long to run. */
export const restartFromSnapshot: Prepare = async (strike) => {
  const snapshot = await takeSnapshot(strike);
  return () => restart(strike, snapshot);
};

/** A process starts while it can't reach Redis, and is the first to reach it after a restart. */
export const startLate: Prepare = async (strike) => {
  const { stage, random } = strike;
  const { workers, settings } = stage;
  const snapshot = random.chance(0.5) ? await takeSnapshot(strike) : undefined;
  const starter = pickRival(strike);
  const others = workers.filter((worker) => worker !== starter);
  await starter.kill();
  starter.network.proxies.forEach(refuse);
  await starter.start();
  return async () => {
    let onBack!: () => void;
    const back = new Promise<void>((resolve) => (onBack = resolve));
    await Promise.all([
      restart(strike, snapshot, onBack),
      cutOff(stage, [starter], refuse, back),
      cutOff(
        stage,
        others,
        refuse,
        back.then(() => sleep(HEAD_START * settings.ttl)),
      ),
    ]);
  };
};

function refuse(proxy: FaultProxy): void {
  proxy.refuse();
}

async function takeSnapshot(strike: Strike): Promise<Buffer> {
  const { stage, key, redisKey } = strike;
  await pickRival(strike).hold({ key, ttl: LONG_TTL * stage.settings.ttl, work: SNAPSHOT_WORK });
  return (await stage.topology.primaryOf(redisKey)).snapshot();
}

async function restart(
  { stage, redisKey }: Strike,
  snapshot?: Buffer,
  onBack?: () => void,
): Promise<void> {
  const { topology, workers } = stage;
  const primary = await topology.primaryOf(redisKey);
  const back = snapshot ? primary.restartFrom(snapshot) : primary.restart();
  const serves = (): Promise<boolean> => topology.serves(primary, redisKey);
  await stage.recordOutage(
    workers,
    back.finally(onBack).then(() => waitFor(serves, 'the primary to serve')),
  );
  await topology.whole();
}
