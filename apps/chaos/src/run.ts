import { mkdir, writeFile } from 'node:fs/promises';
import { setTimeout as sleep } from 'node:timers/promises';
import { now } from './clock.js';
import { FAULTS } from './faults/catalog.js';
import { type Plan, schedule } from './faults/schedule.js';
import type { Fault } from './history/events.js';
import { assemble, type History } from './history/history.js';
import { historyFile, openRecorder, readEvents } from './history/recorder.js';
import { COORDINATOR, recordStalls } from './history/stalls.js';
import { Random } from './random.js';
import { redisKeyOf, type Settings } from './settings.js';
import { Stage } from './stage/stage.js';
import { startTopology } from './stage/topology.js';
import { logFile } from './stage/worker.js';

/** In leases. */
const CLASSIC_INTERVAL = 2.5;

/** Starts everything, strikes until the time is up or `stop` aborts, and gives what happened. */
export async function run(
  settings: Settings,
  stop: AbortSignal,
  onHealed: (fault: Fault) => void,
): Promise<History> {
  const { out } = settings;
  await mkdir(out, { recursive: true });
  await Promise.all([historyFile(out), logFile(out)].map((file) => writeFile(file, '')));
  const stage = new Stage(settings, await startTopology(settings.topology), openRecorder(out));
  recordStalls(COORDINATOR, stage.record);
  try {
    await stage.open();
    await followSchedule(stage, stop, onHealed);
    await stage.windDown();
  } finally {
    await stage.stop();
  }
  return assemble(readEvents(out));
}

async function followSchedule(
  stage: Stage,
  stop: AbortSignal,
  onHealed: (fault: Fault) => void,
): Promise<void> {
  const { duration, classic, ttl } = stage.settings;
  let due = now();
  const end = duration > 0 ? due + duration : Infinity;
  for (const plan of schedule(stage.settings)) {
    const fault = await strike(stage, plan);
    stage.record(fault);
    onHealed(fault);
    await Promise.all([stage.progress(), sleepUntil(fault.from + plan.works)]);
    if (classic) await sleepUntil((due += CLASSIC_INTERVAL * ttl));
    if (stop.aborted || Math.max(due, now()) >= end) return;
  }
}

async function strike(stage: Stage, plan: Plan): Promise<Fault> {
  const { name, worker, key, holderTtl, inTransaction, lead, works, lasts, seed } = plan;
  const holder = stage.workers[worker]!;
  const plannedAt = now();
  const aim = { stage, holder, key, redisKey: redisKeyOf(key), lasts, random: new Random(seed) };
  const inflict = await FAULTS[name].prepare(aim);
  await holder.hold({ key, ttl: holderTtl, work: lead + works, inTransaction });
  await sleep(lead);
  const struck = { type: 'fault', name, worker, key, plannedAt, from: now() } as const;
  try {
    await inflict();
    return { ...struck, until: now() };
  } catch (error) {
    // Redis may give up on a failover. The run goes on if the servers are well.
    await stage.topology.whole();
    return { ...struck, until: now(), mishap: String(error) };
  }
}

function sleepUntil(time: number): Promise<void> {
  return sleep(Math.max(0, time - now()));
}
