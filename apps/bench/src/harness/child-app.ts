import { type ChildProcess, fork, type Serializable } from 'node:child_process';
import { once } from 'node:events';

/** A program of `worker/` that sends a greeting when it is ready, and then answers each message. */
export class ChildApp<Greeting, Question extends Serializable, Answer> implements AsyncDisposable {
  greeting!: Greeting;
  private readonly exited: Promise<unknown>;

  private constructor(private readonly child: ChildProcess) {
    this.exited = once(child, 'exit');
  }

  static async start<Greeting, Question extends Serializable, Answer>(
    program: string,
    args: readonly string[],
    execArgv: string[] = [],
  ): Promise<ChildApp<Greeting, Question, Answer>> {
    const entry = new URL(`../worker/${program}.js`, import.meta.url);
    const app = new ChildApp<Greeting, Question, Answer>(fork(entry, args, { execArgv }));
    app.greeting = (await app.nextMessage()) as Greeting;
    return app;
  }

  ask(question: Question): Promise<Answer> {
    this.child.send(question);
    return this.nextMessage() as Promise<Answer>;
  }

  async [Symbol.asyncDispose](): Promise<void> {
    if (this.child.connected) this.child.disconnect();
    await this.exited;
  }

  private async nextMessage(): Promise<unknown> {
    const died = this.exited.then(() => Promise.reject(new Error('A worker has ended')));
    return (await Promise.race([once(this.child, 'message'), died]))[0];
  }
}
