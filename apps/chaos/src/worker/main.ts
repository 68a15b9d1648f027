import { setTimeout as sleep } from 'node:timers/promises';
import { openRecorder } from '../history/recorder.js';
import { recordStalls } from '../history/stalls.js';
import { Random } from '../random.js';
import { ownOptionsOf } from '../settings.js';
import { Caller } from './caller.js';
import { Coordinator } from './coordinator.js';
import { FencedCopy } from './fenced-copy.js';
import type { Briefing, Order } from './protocol.js';
import { Candidate, TicketTrader } from './roles.js';
import { CLASSIC, MIXED, SHARED, type Workload } from './workload.js';

/** In leases. */
const HOLDER_WAIT = 5;

const briefing = JSON.parse(process.argv[2]!) as Briefing;
const { settings } = briefing;
const record = openRecorder(settings.out);
const { openLock } =
  settings.lock === 'ours' ? await import('./our-lock.js') : await import('./set-nx-lock.js');
const hasJob = settings.lock === 'ours' && settings.sharing;
const ticking = hasJob
  ? new (await import('./ticking-job.js')).TickingJob(briefing, record)
  : undefined;
const lock = await openLock(briefing, ownOptionsOf(briefing.worker, settings), ticking);
const coordinator = new Coordinator((order) => void obey(order));
const fencedCopy = new FencedCopy(briefing);
const caller = new Caller(briefing, lock, coordinator, fencedCopy, record);
const extras = settings.sharing ? lock.extras : undefined;
const candidate = extras && new Candidate(extras, caller, settings);
const trader =
  extras &&
  new TicketTrader(extras, caller, settings, (ticket) =>
    coordinator.send({ type: 'ticket', ticket }),
  );

const rest = new AbortController();
const running: Promise<void>[] = [];
runWorkload(settings.classic ? CLASSIC : MIXED);
if (settings.sharing) runWorkload(SHARED);
if (candidate) repeat((random) => candidate.stand(random, rest.signal));
if (trader) repeat((random) => trader.issue(random));
recordStalls(briefing.process, record);
coordinator.send({ type: 'ready' });

function runWorkload(workload: Workload): void {
  for (let index = 0; index < workload.callers; index++) {
    repeat(async (random) => {
      const { pause, jobs } = workload.next(random, settings);
      await sleep(pause);
      await Promise.all(jobs.map((job) => caller.call(job)));
    });
  }
}

function repeat(step: (random: Random) => Promise<void>): void {
  start(async (random) => {
    while (!rest.signal.aborted) await step(random);
  });
}

function start(task: (random: Random) => Promise<void>): void {
  running.push(task(new Random(`${settings.seed}/${briefing.process}/${running.length}`)));
}

async function obey(order: Order): Promise<void> {
  if (order.type === 'ticket') {
    if (trader && !rest.signal.aborted) start((random) => trader.redeem(order.ticket, random));
  } else if (order.type === 'hold') {
    await new Promise<void>((holding) => {
      const { key, ttl, work, inTransaction, wait = HOLDER_WAIT * settings.ttl } = order;
      const job = { keys: [key], wait, ttl, work, inTransaction };
      start(() => caller.call(job, { onRead: holding }).then(holding));
    });
    coordinator.send({ type: 'holding' });
  } else if (order.type === 'force') {
    await lock.forceRelease(order.key);
    coordinator.send({ type: 'forced' });
  } else if (order.type === 'rest') {
    rest.abort();
    await Promise.all([...running, ticking?.rest()]);
    coordinator.send({ type: 'idle' });
  } else {
    // No process.exit(): a timer or a connection left open must show.
    await lock.close();
    await fencedCopy.close();
    process.disconnect();
  }
}
