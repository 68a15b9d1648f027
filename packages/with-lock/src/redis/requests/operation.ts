import type { Failure } from '../../lock/store/store.js';
import type { Layout } from '../format/layout.js';
import type { ScriptForms } from '../scripts/script.js';
import type { ScriptCall, Server } from '../servers/server.js';

/** A request about one key. */
export class Request<Payload = unknown, Answer = never> {
  /** The Redis key. */
  readonly key: string;
  readonly slot: number;
  /** Set when it is first held back. */
  giveUpAt: number | undefined = undefined;
  /** Its number in the order in which requests were made. */
  number = 0;
  /** Its slot is migrating, so its script gets no key but this one. */
  isAlone = false;

  /**
   * @param payload What its operation needs to know.
   * @param retryFor How long it may be held back while its server can't take it.
   */
  constructor(
    layout: Layout,
    readonly lockKey: string,
    readonly payload: Payload,
    readonly retryFor: number,
    readonly answer: (answer: Answer | Failure) => void,
    slot?: number,
  ) {
    this.key = layout.redisKey(lockKey);
    this.slot = slot ?? layout.slot(this.key);
  }
}

/** Never empty, and all in one slot. */
export type Batch<R> = [R, ...R[]];

export interface Delivery {
  readonly server: Server;
  readonly sentAt: number;
}

/** Why requests must wait, although their server is up. */
export interface Delay {
  readonly cause: Error;
  /** It will not pass soon, so the requests fail without waiting for their `retryFor`. */
  readonly failsAtOnce: boolean;
}

export interface OperationParts {
  readonly layout: Layout;
  readonly dispatcher: { submit(operation: Operation<Request>, request: Request): void };
}

/** One kind of request: its script, and what each way of ending means for it. */
export abstract class Operation<R extends Request, Parts extends OperationParts = OperationParts> {
  /** While Redis takes no writes, its requests are sent again until their `retryFor` ends. */
  readonly waitsForWrites: boolean = false;
  /** Whether its requests follow their keys to the node that a slot is migrating to. */
  readonly followsKeys: boolean = true;
  /** Within one flush, operations of a lower rank are sent first. */
  rank = 0;
  /** Requests that wait for the next flush. */
  pending: R[] = [];
  /** Requests that wait for their server. */
  heldBack: R[] = [];
  /** The keys of the first `indexed` pending requests. It is filled only when somebody asks. */
  private pendingKeys = new Set<string>();
  private indexed = 0;

  constructor(protected readonly parts: Parts) {}

  abstract encode(batch: Batch<R>, server: Server): ScriptCall;
  abstract answered(batch: Batch<R>, reply: unknown, delivery: Delivery): void;

  failed({ answer }: R, cause: Error): void {
    answer({ kind: 'failed', cause });
  }

  hasPending(lockKey: string): boolean {
    const { pending, pendingKeys } = this;
    while (this.indexed < pending.length) pendingKeys.add((pending[this.indexed++] as R).lockKey);
    return pending.length > 0 && pendingKeys.has(lockKey);
  }

  takePending(): R[] {
    const { pending } = this;
    if (this.indexed > 0) this.pendingKeys = new Set();
    this.indexed = 0;
    this.pending = [];
    return pending;
  }

  /** Whether two requests of one slot can share a script call. */
  canJoin(_first: R, _request: R): boolean {
    return true;
  }

  delayOn(_server: Server): Delay | undefined {
    return undefined;
  }

  /** The connection broke, so the script may or may not have run. Returns what to send again. */
  interrupted(batch: Batch<R>, _cause: Error): R[] {
    return batch;
  }

  /**
   * What becomes of a batch whose slot is migrating, and whose script's keys are not on one node.
   * It waits until the slot has moved, or each request goes alone, or this method has answered
   * them.
   */
  split(_batch: Batch<R>, _server: Server): 'waits' | 'goes alone' | 'answered' {
    return 'waits';
  }

  /** Redis answered with an error, perhaps halfway through the script. */
  rejected(batch: Batch<R>, cause: Error): void {
    for (const request of batch) this.failed(request, cause);
  }

  protected send(
    key: string,
    payload: R['payload'],
    retryFor: number,
    answer: R['answer'],
    slot?: number,
  ): void {
    const { layout, dispatcher } = this.parts;
    dispatcher.submit(this, new Request(layout, key, payload, retryFor, answer, slot));
  }

  /** A call of the script with its KEYS, to which the operation adds the ARGV. */
  protected callOf(forms: ScriptForms, batch: Batch<R>, withBackup: boolean): ScriptCall {
    const { layout } = this.parts;
    const { slot } = batch[0];
    const args = forms.takesState ? ['', '', layout.stateKey(slot)] : ['', ''];
    if (withBackup) args.push(layout.backupKey(slot));
    for (const { key } of batch) args.push(key);
    args[1] = String(args.length - 2);
    return { script: withBackup ? forms.withBackup : forms.plain, args };
  }
}
