import type { Failure } from '../../lock/store/store.js';
import type { Batch, Delivery, Request } from '../requests/lane.js';
import { Lane } from '../requests/lane.js';
import type { Script } from '../scripts/script.js';
import type { ScriptCall, Server } from '../servers/server.js';

export type Answer<Reply> =
  | { readonly kind: 'reply'; readonly reply: Reply; readonly sentAt: number }
  | { readonly kind: 'migrating' }
  | Failure;

type Question = Request<{ server: Server; call: ScriptCall }, Answer<unknown>>;

/** Asks one server about itself, with a script that takes and gives JSON. Nothing is sent twice. */
export class QuestionLane extends Lane<Question> {
  /** Another node's answer would say nothing about this one. */
  override readonly followsKeys = false;

  ask<Reply>(
    server: Server,
    slot: number,
    script: Script,
    keys: string[],
    question: object,
  ): Promise<Answer<Reply>> {
    const args = ['', String(keys.length), ...keys, JSON.stringify(question)];
    return new Promise<Answer<unknown>>((answer) =>
      this.send('', { server, call: { script, args } }, 0, answer, slot),
    ) as Promise<Answer<Reply>>;
  }

  override canJoin(): boolean {
    return false;
  }

  encode([{ ask }]: Batch<Question>): ScriptCall {
    return ask.call;
  }

  answered([question]: Batch<Question>, reply: unknown, { server, sentAt }: Delivery): void {
    if (server !== question.ask.server)
      return this.failed(question, new Error('The slot has moved'));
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
