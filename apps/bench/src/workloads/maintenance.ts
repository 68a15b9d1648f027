import { setTimeout as sleep } from 'node:timers/promises';
import { type RedisServer, waitFor } from '@app/dev-servers';
import { now } from '../clock.js';
import { type Maintenance, MAINTENANCES } from '../harness/maintenances.js';
import { Team } from '../harness/team.js';
import { underTraffic } from '../harness/traffic.js';
import { figure } from '../report/format.js';
import type { Outcome, Workload } from './workload.js';

const APPS = [4, 200];
const PROCESSES = 2;
const CALLS_A_SECOND = 100;
/** Before and after the work. The time after outlasts a grace that ends early. */
const LEAD_IN = 1000;
const LEAD_OUT = 4000;
/** A call that is made this soon after the apps have arrived still meets the grace. */
const MEETS_THE_GRACE = 500;

export const maintenance: Workload = {
  name: 'maintenance',
  title: 'Redis restarts or fails over under load',

  async run(): Promise<Outcome> {
    const rows = [];
    for (const apps of APPS) {
      for (const [name, open] of Object.entries(MAINTENANCES)) {
        await using site = await open();
        rows.push([name, ...[apps, ...(await measure(site, apps))].map(figure)]);
      }
    }
    const times = ['grants resume after, ms', 'longest wait, ms'];
    return { table: [['work', 'apps', 'calls served', 'failed', 'locks lost', ...times], ...rows] };
  },
};

async function measure(site: Maintenance, apps: number): Promise<number[]> {
  await using team = new Team('with-lock', PROCESSES, site.address);
  await team.connect({}, apps / PROCESSES);
  let reachedAt = 0;
  const traffic = await underTraffic(team, CALLS_A_SECOND, async () => {
    await sleep(LEAD_IN);
    // A replica loses one client as it is promoted: its primary. A server that restarts loses all.
    let others = (await clientsOf(site.successor)) - 1;
    const work = site.carryOut(() => (others = 0));
    const haveArrived = async (): Promise<boolean> =>
      (await clientsOf(site.successor)) >= others + apps;
    await Promise.all([
      work,
      waitFor(haveArrived, 'the apps to arrive').then(() => (reachedAt = now())),
    ]);
    await sleep(LEAD_OUT);
  });
  const { served, failedCalls, lostLocks, longestWait } = traffic;
  const heldUp = served.filter(([asked]) => asked <= reachedAt + MEETS_THE_GRACE);
  const resumedAfter = Math.max(...heldUp.map(([, entered]) => entered)) - reachedAt;
  return [served.length, failedCalls, lostLocks, resumedAfter, longestWait];
}

async function clientsOf(server: RedisServer): Promise<number> {
  return Number(/connected_clients:(\d+)/.exec(String(await server.call('INFO', 'clients')))![1]);
}
