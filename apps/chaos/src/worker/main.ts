import { setTimeout as sleep } from 'node:timers/promises';
import { openRecorder } from '../history/recorder.js';
import { Random } from '../random.js';
import { Caller } from './caller.js';
import { Coordinator } from './coordinator.js';
import type { Briefing, Order } from './protocol.js';
import { recordStalls } from './stalls.js';
import { CLASSIC, MIXED } from './workload.js';

const briefing = JSON.parse(process.argv[2]!) as Briefing;
const { settings } = briefing;
const workload = settings.classic ? CLASSIC : MIXED;
const record = openRecorder(settings.out);
const { openLock } =
  settings.lock === 'ours' ? await import('./our-lock.js') : await import('./set-nx-lock.js');
const lock = await openLock(briefing);
const coordinator = new Coordinator((order) => void obey(order));
const caller = new Caller(briefing, lock, coordinator, record);

let resting = false;
const running = Array.from({ length: workload.callers }, (_, index) =>
  keepCalling(new Random(`${settings.seed}/${briefing.process}/${index}`)),
);
recordStalls(briefing.process, record);
coordinator.send({ type: 'ready' });

async function keepCalling(random: Random): Promise<void> {
  while (!resting) {
    const { pause, jobs } = workload.next(random, settings);
    await sleep(pause);
    await Promise.all(jobs.map((job) => caller.call(job)));
  }
}

async function obey(order: Order): Promise<void> {
  if (order.type === 'hold') {
    await new Promise<void>((holding) => {
      const job = { keys: [order.key], wait: 5 * settings.ttl, work: order.work };
      running.push(caller.call(job, holding).then(holding));
    });
    coordinator.send({ type: 'holding' });
  } else if (order.type === 'rest') {
    resting = true;
    await Promise.all(running);
    coordinator.send({ type: 'idle' });
  } else {
    // No process.exit(): a timer or a connection left open must show.
    await lock.close();
    process.disconnect();
  }
}
