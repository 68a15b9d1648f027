import type { Failure } from '../../lock/store.js';
import type { Layout } from '../format/layout.js';
import type { Dispatcher } from '../requests/dispatcher.js';
import type { Batch, Delivery, ScriptCall } from '../requests/lane.js';
import { Lane, Request } from '../requests/lane.js';
import type { Script } from '../scripts/script.js';
import type { Server } from '../servers/server.js';

export type Answer<Reply> =
  | { readonly kind: 'reply'; readonly reply: Reply | null; readonly sentAt: number }
  | { readonly kind: 'migrating' }
  | Failure;

interface Question extends Request<Answer<unknown>> {
  readonly server: Server;
  readonly call: ScriptCall;
}

/** Asks one server about itself, with a script that takes and gives JSON. Nothing is sent twice. */
export class QuestionLane extends Lane<Question> {
  /** Another node's answer would say nothing about this one. */
  override readonly followsKeys = false;

  constructor(
    layout: Layout,
    private readonly dispatcher: Dispatcher,
  ) {
    super(layout);
  }

  ask<Reply>(
    server: Server,
    slot: number,
    script: Script,
    keys: string[],
    question: object,
  ): Promise<Answer<Reply>> {
    const args = ['', String(keys.length), ...keys, JSON.stringify(question)];
    return new Promise<Answer<unknown>>((answer) => {
      const request = new Request(this.layout, '', 0, answer, slot);
      this.dispatcher.submit(this, Object.assign(request, { server, call: { script, args } }));
    }) as Promise<Answer<Reply>>;
  }

  override canJoin(): boolean {
    return false;
  }

  encode([{ call }]: Batch<Question>): ScriptCall {
    return call;
  }

  answered([question]: Batch<Question>, reply: unknown, { server, sentAt }: Delivery): void {
    if (server !== question.server) return this.failed(question, new Error('The slot has moved'));
    question.answer({ kind: 'reply', reply: JSON.parse(String(reply)), sentAt });
  }

  override split([{ answer }]: Batch<Question>): 'answered' {
    answer({ kind: 'migrating' });
    return 'answered';
  }

  override rejected([{ answer }]: Batch<Question>, cause: Error): void {
    answer({ kind: 'failed', cause, final: true });
  }
}
