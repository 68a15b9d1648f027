import { resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { beforeAll, describe, expect, it } from '@jest/globals';
import { ts } from './support/typescript.js';

const ROOT = fileURLToPath(new URL('../../../..', import.meta.url));
const PRELUDE = `
  import { applyDecorators, Injectable, Module, Post } from '@nestjs/common';
  import { Redis } from 'ioredis';
  import { Observable, of } from 'rxjs';
  import { currentLock, Leader, OnOneInstance, RedisLockModule, RedisLockService, WithLock } from 'nestjs-with-lock';
  import type { HeldLock, LockBusyError, LockHandle, LockKey, LockOptions, WithLockOptions } from 'nestjs-with-lock';
  interface Order { skus: string[] }
  interface Entry { id: number }
  declare const locks: RedisLockService;
  declare const anything: never;
  type Same<A, B> = [A, B] extends [B, A] ? (0 extends 1 & A ? false : true) : false;
`;

const on = (decorator: string, method: string, head = 'class Service') =>
  `${head} { private readonly tenant = 't'; name = 'n'; @${decorator} ${method} { return anything; } }`;
const gives = (call: string, type: string) =>
  `const result = await ${call}; const same: Same<typeof result, ${type}> = true;`;
const SKIP = `WithLock('k', { onBusy: 'skip' })`;

const ACCEPTED: Record<string, string> = {
  'the first example of a module and a service': `
    @Module({ imports: [RedisLockModule.forRoot({ redis: 'redis://localhost:6379' })] })
    export class AppModule {}
    @Injectable()
    export class PointsService {
      @WithLock('balance:<userId>')
      async earn(userId: string, amount: number): Promise<Entry> {
        const { fence, signal } = currentLock();
        return { id: fence };
      }
    }`,
  'every form of the decorator': `class Service {
    @WithLock('balance:<dto.user.id>')
    @WithLock('balance:<0>')
    @WithLock((order: Order) => order.skus.map((sku) => \`stock:\${sku}\`))
    @WithLock(['balance:<from>', 'balance:<to>'], { reentrant: true })
    @WithLock('check-in:<userId>', { wait: 0, minHold: 2000 })
    @WithLock('report', { wait: 0, minHold: 30_000, onBusy: 'skip' })
    async run(order: Order, extra?: number) {}
  }`,
  'a plain method that returns a promise': on(`WithLock('k')`, 'run(): Promise<number>'),
  'a leader that takes its lock': on(`Leader('k', { ttl: '5s' })`, 'async run(lock: HeldLock)'),
  'a leader that takes nothing': on(`Leader('k')`, 'private async run()'),
  'a leader inside applyDecorators': `const Relay = () => applyDecorators(Leader('k'));`,
  'options that are a function, typed from the method': on(
    `WithLock('k', function (order) { return { limit: order.skus.length, name: this.name }; })`,
    'run(order: Order): Promise<number>',
  ),
  'onUnavailable with the arguments': on(
    `WithLock('k', { onUnavailable: (error, id: number) => ({ id }) })`,
    'run(id: number): Promise<Entry>',
  ),
  'the results of both handlers of withLock': gives(
    `locks.withLock('k', () => 1, { onBusy: 'skip', onUnavailable: (error) => error.detail })`,
    'number | string | undefined',
  ),
  'the result of withTicket': gives(
    `locks.withTicket('k', 't', async ({ fence }) => fence)`,
    'number',
  ),
  '@OnOneInstance on a method that gives nothing': on('OnOneInstance()', 'run(): Promise<void>'),
  'a private method': on(`WithLock('k')`, 'private async run()'),
  'a method that returns an Observable': on(`WithLock('k')`, 'run(): Observable<number>'),
  'optional and rest parameters': on(
    `WithLock('k')`,
    'run(id?: string, ...rest: number[]): Promise<void>',
  ),
  'a method with a this type': on(`WithLock('k')`, 'run(other: this): Promise<this>'),
  'a generic method with a key function': on(
    'WithLock((item) => `k${item.id}`)',
    'run<T extends Entry>(item: T): Promise<T>',
  ),
  'a generic method': on(SKIP, 'run<T>(work: () => T): Promise<T | undefined>'),
  'a method of a generic class': on(
    `WithLock('k')`,
    'save(item: T): Promise<T>',
    'class Service<T>',
  ),
  "a key function and 'skip' in a generic class": on(
    `WithLock((item: Entry) => 'k' + item.id, { onBusy: 'skip' })`,
    'save(item: T): Promise<T | undefined>',
    'class Service<T extends Entry>',
  ),
  'an overloaded method': `class Service {
    find(id: number): Promise<Entry>;
    find(id: string, all: true): Promise<Entry[]>;
    @WithLock('k:<id>')
    @WithLock((id: number | string) => 'k' + id)
    async find(id: number | string, all?: true): Promise<Entry | Entry[]> { return []; }
  }`,
  "'skip' where the result may be undefined": on(SKIP, 'run(): Promise<Entry | undefined>'),
  "'skip' on an Observable that may give undefined": on(
    SKIP,
    'run(): Observable<Entry | undefined>',
  ),
  'an onBusy that only throws': on(
    `WithLock('k', { onBusy: (cause) => { throw new Error(cause.code); } })`,
    'run(): Promise<Entry>',
  ),
  'an onBusy with the arguments and this': on(
    `WithLock('k', { async onBusy(this: Service, error, id: number) { return { id: id + error.retryAfter + this.name.length }; } })`,
    'run(id: number, note: string): Promise<Entry>',
  ),
  'an onBusy that gives an Observable': on(
    `WithLock('k', { onBusy: () => of(1) })`,
    'run(): Observable<number>',
  ),
  'a key function with a private member of this': on(
    `WithLock(function (this: Service) { return this.tenant; })`,
    'run(id: number): Promise<void>',
  ),
  'a key function without annotations': on(
    'WithLock((order) => order.skus) @WithLock(function (order, id) { return this.name + id.toFixed(); })',
    'run(order: Order, id: number): Promise<void>',
  ),
  'a constant of the type WithLockOptions': `const options: WithLockOptions = { wait: 0 };
    const skipping: WithLockOptions = { onBusy: 'skip' };
    ${on(`WithLock('k', options) @WithLock('j', skipping)`, 'run(id: string): Promise<Entry>')}`,
  'a constant of the type LockKey': `const key: LockKey = (id: string) => id; declare const any: LockKey;
    ${on('WithLock(key) @WithLock(any)', 'run(id: string): Promise<Entry>')}`,
  'a decorator made with applyDecorators': `
    const Locked = (options?: WithLockOptions) =>
      applyDecorators(Post(), WithLock('k', options), WithLock((id: string) => id, { onBusy: 'skip' }));
    ${on('Locked()', 'run(): Promise<void>')}`,
  'WithLock as a MethodDecorator': `const Locked = (key: string): MethodDecorator => WithLock(key);`,
  'useFactory with injected parameters, annotated or not': `
    class Config { url = ''; }
    RedisLockModule.forRootAsync({ inject: [Config], useFactory: async (config: Config) => ({ redis: config.url }) });
    RedisLockModule.forRootAsync({ inject: [Config, 'CLIENT'], useFactory: (config, redis) => ({ redis, ttl: config.ttl }) });
    RedisLockModule.forRoot({ redis: new Redis() });`,
  "withLock's result": gives(
    `locks.withLock('k', async ({ fence }) => fence, {} as LockOptions)`,
    'number',
  ),
  "withLock's result with 'skip'": gives(
    `locks.withLock('k', () => 1 + 1, { onBusy: 'skip' })`,
    'number | undefined',
  ),
  "withLock's result with a function": gives(
    `locks.withLock('k', () => 1 + 1, { onBusy: async (error) => error })`,
    'number | LockBusyError',
  ),
  "tryAcquire's result": gives(`locks.tryAcquire(['a', 'b'] as const)`, 'LockHandle | null'),
  'await using': `await using held = await locks.acquire('k'); await using maybe = await locks.tryAcquire('k');`,
};

const REFUSED: Record<string, [code: string, message: RegExp]> = {
  'a sync method': [
    on(`WithLock('k')`, 'run(): number'),
    /'number' is not assignable to .*PromiseLike/,
  ],
  'a method that returns nothing': [
    on(`WithLock('k')`, 'run(): void'),
    /'void' is not assignable to .*PromiseLike/,
  ],
  'a method that returns an async iterable': [
    on(`WithLock('k')`, 'run(): AsyncIterable<number>'),
    /PromiseLike/,
  ],
  'a leader that expects another argument': [
    on(`Leader('k')`, 'async run(id: string)'),
    /HeldLock/,
  ],
  "onUnavailable: 'skip' where the result can't be undefined": [
    on(`WithLock('k', { onUnavailable: 'skip' })`, 'run(): Promise<Entry>'),
    /must include what onUnavailable gives/,
  ],
  'a function of options that reads what the argument lacks': [
    on(`WithLock('k', (order) => ({ limit: order.limit }))`, 'run(order: Order): Promise<void>'),
    /'limit' does not exist/,
  ],
  "@OnOneInstance where the result can't be undefined": [
    on('OnOneInstance()', 'run(): Promise<number>'),
    /must include undefined/,
  ],
  'a leader that is not async': [on(`Leader('k')`, 'run(): void'), /PromiseLike/],
  'a field': [`class Service { @WithLock('k') run = async () => {}; }`, /property decorator/],
  "'skip' where the result can't be undefined": [
    on(SKIP, 'run(): Promise<Entry>'),
    /must include what onBusy gives/,
  ],
  "'skip' in options that satisfy WithLockOptions": [
    `const options = { onBusy: 'skip' } satisfies WithLockOptions; ${on(`WithLock('k', options)`, 'run(): Promise<Entry>')}`,
    /must include what onBusy gives/,
  ],
  'an onBusy with another result': [
    on(`WithLock('k', { onBusy: () => 'busy' })`, 'run(): Promise<Entry>'),
    /must include what onBusy gives/,
  ],
  'an onBusy with other parameters': [
    on(`WithLock('k', { onBusy: (error, id: string) => {} })`, 'run(id: number): Promise<void>'),
    /'number' is not assignable to type 'string'/,
  ],
  'a key function with other parameters': [
    on('WithLock((id: string) => id)', 'run(id: number): Promise<void>'),
    /'number' is not assignable to type 'string'/,
  ],
  'a key function with another this': [
    on('WithLock(function (this: Order) { return this.skus; })', 'run(): Promise<void>'),
    /'skus' is missing/,
  ],
  'a key function without annotations that misspells a field': [
    on('WithLock((order) => order.sku)', 'run(order: Order): Promise<void>'),
    /'sku' does not exist on type 'Order'/,
  ],
  'an async key function': [
    on(`WithLock(async () => 'k')`, 'run(): Promise<void>'),
    /Promise<string>/,
  ],
  'a signal on the decorator': [
    on(`WithLock('k', { signal: AbortSignal.abort() })`, 'run(): Promise<void>'),
    /'signal' does not exist/,
  ],
  "'skip' on a withLock whose result is given": [
    `locks.withLock<number>('k', () => 1, { onBusy: 'skip' });`,
    /not assignable/,
  ],
  'onBusy on acquire': [`locks.acquire('k', { onBusy: 'skip' });`, /'onBusy' does not exist/],
  'a factory that gives no redis': [
    `RedisLockModule.forRootAsync({ useFactory: () => ({ ttl: 1 }) });`,
    /'redis' is missing/,
  ],
};

/** Compiles each snippet as a module of its own, and gives a function that finds its errors. */
function compile(snippets: string[]) {
  const pathOf = (snippet: string) => resolve(ROOT, `snippet-${snippets.indexOf(snippet)}.ts`);
  const files = new Map(snippets.map((snippet) => [pathOf(snippet), PRELUDE + snippet]));
  const base = ts.readConfigFile(resolve(ROOT, 'tsconfig.base.json'), (path) =>
    ts.sys.readFile(path),
  );
  const { options } = ts.parseJsonConfigFileContent(base.config, ts.sys, ROOT);
  options.noUnusedLocals = false;
  const host = ts.createCompilerHost(options);
  host.readFile = (path) => files.get(path) ?? ts.sys.readFile(path);
  host.jsDocParsingMode = ts.JSDocParsingMode.ParseNone;
  const program = ts.createProgram([...files.keys()], options, host);
  return (snippet: string) => {
    const file = program.getSourceFile(pathOf(snippet))!;
    return [...program.getSyntacticDiagnostics(file), ...program.getSemanticDiagnostics(file)]
      .map(({ messageText }) => ts.flattenDiagnosticMessageText(messageText, '\n'))
      .join('\n');
  };
}

describe('the compiler', () => {
  let errorsOf: (snippet: string) => string;
  beforeAll(() => {
    errorsOf = compile([
      ...Object.values(ACCEPTED),
      ...Object.values(REFUSED).map(([code]) => code),
    ]);
  }, 120_000);

  it.each(Object.entries(ACCEPTED))('accepts %s', (_, code) => {
    expect(errorsOf(code)).toBe('');
  });

  it.each(Object.entries(REFUSED))('refuses %s', (_, [code, message]) => {
    expect(errorsOf(code)).toMatch(message);
  });
});
