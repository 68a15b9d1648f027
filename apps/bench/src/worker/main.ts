import type { LockClient, RedisAddress, Setting } from '../contenders/contender.js';
import { CONTENDERS, type ContenderName } from '../contenders/contenders.js';
import { HoldLog } from '../harness/hold-log.js';
import { runClosedLoop, type ClosedLoopOrder } from './closed-loop.js';
import { runOpenLoop, type OpenLoopOrder } from './open-loop.js';
import { QuietApps } from './quiet-apps.js';
import type { RouteOrder } from './route.js';
import { StandingCalls } from './standing-calls.js';
import { Traffic, type TrafficOrder } from './traffic.js';
import type { DepositsOrder, WalletsOrder } from './transactions.js';

interface ConnectOrder {
  readonly contender: ContenderName;
  readonly redis: RedisAddress;
  readonly setting: Setting;
  readonly apps: number;
}

const log = new HoldLog();
const standing = new StandingCalls(log);
const traffic = new Traffic(log);
const quiet = new QuietApps();
/** To Redis, each is a process of its own. */
const clients: LockClient[] = [];

const tasks = {
  async connect({ contender, redis, setting, apps }: ConnectOrder): Promise<void> {
    for (const client of clients.splice(0)) await client.close();
    const connect = await CONTENDERS[contender].load();
    while (clients.length < apps) clients.push(await connect(redis, setting));
  },
  closedLoop: (order: ClosedLoopOrder) => runClosedLoop(clients[0]!, log, order),
  openLoop: (order: OpenLoopOrder) => runOpenLoop(clients[0]!, log, order),
  hold: () => standing.hold(clients[0]!),
  queue: () => standing.queue(clients),
  finish: () => standing.finish(),
  startTraffic: (order: TrafficOrder) => traffic.start(clients, order),
  finishTraffic: () => traffic.finish(),
  async startQuiet({ redis, apps }: Pick<ConnectOrder, 'redis' | 'apps'>): Promise<void> {
    // An app that starts during a restart must not take the server for a test's new one.
    process.env.NODE_ENV = 'production';
    const connect = await CONTENDERS['with-lock'].load();
    quiet.start(apps, () => connect(redis, {}));
  },
  finishQuiet: () => quiet.finish(),
  // These two files are imported late, so that no other worker holds their libraries.
  serveRoute: async (order: RouteOrder) => (await import('./route.js')).serveRoute(order),
  openWallets: async (order: WalletsOrder) =>
    (await import('./transactions.js')).openWallets(order),
  deposits: async (order: DepositsOrder) => (await import('./transactions.js')).runDeposits(order),
  async cpuMicroseconds(): Promise<number> {
    const { user, system } = process.cpuUsage();
    return user + system;
  },
};

/** What a worker process does for the harness, one task at a time. */
export type Tasks = typeof tasks;

export type Reply<Result> = { readonly result: Result } | { readonly error: string };

process.on('message', ({ task, order }: { task: keyof Tasks; order: never }) => {
  const reply = (message: Reply<unknown>): void => void process.send!(message);
  tasks[task](order).then(
    (result) => reply({ result }),
    (error: unknown) => reply({ error: String(error) }),
  );
});

// A worker never outlives the harness. Exiting, unlike being killed, also writes the CPU profile.
process.on('disconnect', () => process.exit());
