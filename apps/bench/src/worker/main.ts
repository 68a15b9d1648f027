import type { LockClient, RedisAddress, Setting } from '../contenders/contender.js';
import { CONTENDERS, type ContenderName } from '../contenders/contenders.js';
import { HoldLog } from '../harness/hold-log.js';
import { runClosedLoop, type ClosedLoopOrder } from './closed-loop.js';
import { runOpenLoop, type OpenLoopOrder } from './open-loop.js';
import { runPileUp, type PileUpOrder } from './pile-up.js';

interface ConnectOrder {
  readonly contender: ContenderName;
  readonly redis: RedisAddress;
  readonly setting: Setting;
}

const log = new HoldLog();
let client: LockClient | undefined;

const tasks = {
  async connect({ contender, redis, setting }: ConnectOrder): Promise<void> {
    await client?.close();
    const connect = await CONTENDERS[contender].load();
    client = await connect(redis, setting);
  },
  closedLoop: (order: ClosedLoopOrder) => runClosedLoop(client!, log, order),
  openLoop: (order: OpenLoopOrder) => runOpenLoop(client!, log, order),
  pileUp: (order: PileUpOrder) => runPileUp(client!, log, order),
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
