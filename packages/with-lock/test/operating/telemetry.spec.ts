import { AsyncLocalStorage } from 'node:async_hooks';
import { expect, it } from '@jest/globals';
import {
  type Context,
  context,
  type ContextManager,
  metrics,
  ROOT_CONTEXT,
  SpanStatusCode,
  trace,
} from '@opentelemetry/api';
import { PrometheusExporter, PrometheusSerializer } from '@opentelemetry/exporter-prometheus';
import { MeterProvider } from '@opentelemetry/sdk-metrics';
import {
  BasicTracerProvider,
  InMemorySpanExporter,
  SimpleSpanProcessor,
} from '@opentelemetry/sdk-trace-base';
import { LockTelemetryModule } from 'nestjs-with-lock/otel';
import { afterTest, bootInMemory, failureOf, nothing } from './support/apps.js';
import { advance, useFakeTimers } from './support/fake-timers.js';
import { Wallet } from './support/wallet.js';

const NAME = 'lock_name="balance:<userId>"';

function contextManager(): ContextManager {
  const storage = new AsyncLocalStorage<Context>();
  const manager: ContextManager = {
    active: () => storage.getStore() ?? ROOT_CONTEXT,
    with: (active, work, self, ...args) => storage.run(active, () => work.apply(self!, args)),
    bind: (_active, target) => target,
    enable: () => manager,
    disable: () => manager,
  };
  return manager;
}

async function bootWithTelemetry() {
  const reader = new PrometheusExporter({ preventServerStart: true });
  const exporter = new InMemorySpanExporter();
  const spanProcessors = [new SimpleSpanProcessor(exporter)];
  metrics.setGlobalMeterProvider(new MeterProvider({ readers: [reader] }));
  trace.setGlobalTracerProvider(new BasicTracerProvider({ spanProcessors }));
  context.setGlobalContextManager(contextManager());
  afterTest(() => [metrics, trace, context].forEach((api) => api.disable()));
  const booted = await bootInMemory({}, { imports: [LockTelemetryModule], providers: [Wallet] });
  const scrape = async () =>
    new PrometheusSerializer().serialize((await reader.collect()).resourceMetrics);
  return {
    ...booted,
    wallet: booted.app.get(Wallet),
    spans: () => exporter.getFinishedSpans(),
    scrape,
    /** The value of the series that has all of these labels. */
    measure: async (metric: string, ...labels: string[]) => {
      const series = (await scrape())
        .split('\n')
        .find((line) => line.startsWith(`${metric}{`) && labels.every((one) => line.includes(one)));
      return Number(series?.split(' ').at(-1));
    },
  };
}

const outcome = (type: string) => `lock_outcome="${type}"`;
const sleep = (time: number) => new Promise((resolve) => setTimeout(resolve, time));

it('each outcome has its count', async () => {
  const { store, locks, measure } = await bootWithTelemetry();
  await locks.withLock('key', () => locks.tryAcquire('key'));
  await failureOf(locks.withLock('key', nothing, { signal: AbortSignal.abort() }));
  await failureOf(locks.withLock('key', () => store.lose('key')));
  await locks.withLock('key', () => store.setAvailable(false));
  await failureOf(locks.withLock('key', nothing));

  expect(await measure('lock_events_total', outcome('acquired'))).toBe(3);
  for (const type of ['released', 'busy', 'cancelled', 'lost', 'release-failed', 'unavailable']) {
    expect([type, await measure('lock_events_total', outcome(type))]).toEqual([type, 1]);
  }
});

it('calls that share a flight are counted, and are neither holders nor waiters', async () => {
  const { locks, measure } = await bootWithTelemetry();
  await Promise.all(
    [1, 2, 3].map(() => locks.withLock('key', nothing, { singleFlight: true, name: 'unnamed' })),
  );
  expect(await measure('lock_events_total', outcome('acquired'))).toBe(1);
  expect(await measure('lock_events_total', outcome('joined'))).toBe(2);
  expect([await measure('lock_holders'), await measure('lock_waiters')]).toEqual([0, 0]);
});

it('gauges follow holders and waiters down to zero, and histograms count seconds', async () => {
  const { wallet, measure } = await bootWithTelemetry();
  const census = async () => [
    await measure('lock_holders', NAME),
    await measure('lock_waiters', NAME),
  ];
  useFakeTimers();
  const calls = [1, 2, 3].map(() => wallet.during('ann', () => sleep(250)));
  await advance(1);
  expect(await census()).toEqual([1, 2]);
  await advance(749);
  await Promise.all(calls);
  expect(await census()).toEqual([0, 0]);

  expect(await measure('lock_wait_duration_sum', NAME, outcome('acquired'))).toBe(0.25 + 0.5);
  expect(await measure('lock_hold_duration_sum', NAME, outcome('released'))).toBe(3 * 0.25);
  expect(await measure('lock_hold_duration_bucket', NAME, 'le="0.1"')).toBe(0);
  expect(await measure('lock_hold_duration_bucket', NAME, 'le="0.5"')).toBe(3);
});

it('each metric has a unit as OpenTelemetry writes them, which changes no name', async () => {
  const { wallet, scrape } = await bootWithTelemetry();
  await wallet.during('ann', nothing);
  expect((await scrape()).match(/(?<=^# UNIT ).*/gm)?.sort()).toEqual([
    'lock_events_total {event}',
    'lock_hold_duration s',
    'lock_holders {call}',
    'lock_wait_duration s',
    'lock_waiters {call}',
  ]);
});

it("a wait is a span under its own caller's span, though another call ended it", async () => {
  const { wallet, spans } = await bootWithTelemetry();
  useFakeTimers();
  const request = () =>
    trace.getTracer('test').startActiveSpan('request', async (span) => {
      await wallet.during('ann', () => sleep(40));
      return span.spanContext().spanId;
    });
  const requests = Promise.all([request(), request()]);
  await advance(80);
  const [first, second] = await requests;

  const attributes = { 'lock.name': 'balance:<userId>', 'lock.outcome': 'acquired' };
  const wait = { name: 'lock.wait balance:<userId>', attributes };
  expect(spans()).toMatchObject([
    { ...wait, parentSpanContext: { spanId: first }, duration: [0, 0] },
    { ...wait, parentSpanContext: { spanId: second }, duration: [0, 40e6] },
  ]);
});

it('an unavailable lock marks its span as an error, and a busy one does not', async () => {
  const { store, locks, spans } = await bootWithTelemetry();
  await locks.withLock('key', () => locks.tryAcquire('key'));
  store.setAvailable(false);
  await failureOf(locks.withLock('key', nothing));
  expect(
    spans().map(({ attributes, status }) => [attributes['lock.outcome'], status.code]),
  ).toEqual([
    ['acquired', SpanStatusCode.UNSET],
    ['busy', SpanStatusCode.UNSET],
    ['unavailable', SpanStatusCode.ERROR],
  ]);
});

it('no metric and no span holds a filled-in key', async () => {
  const { store, locks, wallet, scrape, spans } = await bootWithTelemetry();
  await wallet.during('customer', () =>
    locks.tryAcquire('order:customer').then((h) => h?.release()),
  );
  await failureOf(wallet.during('customer', () => store.lose('balance:customer')));
  store.setAvailable(false);
  await failureOf(wallet.during('customer', nothing));
  const traces = spans().map(({ name, attributes, status, events }) => [
    name,
    attributes,
    status,
    events,
  ]);
  for (const exported of [await scrape(), JSON.stringify(traces)]) {
    expect(exported).toContain('balance:<userId>');
    expect(exported).not.toContain('customer');
  }
});

it('locks work when no OpenTelemetry SDK is set up', async () => {
  const { locks, logs } = await bootInMemory({}, { imports: [LockTelemetryModule] });
  expect(await locks.withLock('key', () => 'ran')).toBe('ran');
  expect(logs).toEqual([]);
});
