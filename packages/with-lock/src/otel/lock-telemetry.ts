import { Inject, Injectable, type OnApplicationShutdown, type OnModuleInit } from '@nestjs/common';
import type { BatchObservableCallback, Meter, Tracer } from '@opentelemetry/api';
import { metrics, SpanStatusCode, trace } from '@opentelemetry/api';
import type { LockEngine } from '../lock/engine.js';
import type { LockEvent } from '../lock/support/events.js';
import { LOCK_ENGINE } from '../nest/common/tokens.js';

const LIBRARY_NAME = 'nestjs-with-lock';
const NAME = 'lock.name';
const OUTCOME = 'lock.outcome';
const SECONDS = {
  unit: 's',
  advice: { explicitBucketBoundaries: [0.0001, 0.001, 0.005, 0.01, 0.05, 0.1, 0.5, 1, 5, 10, 60] },
};

/** Turns the engine's events into metrics and spans, through OpenTelemetry's global providers. */
@Injectable()
export class LockTelemetry implements OnModuleInit, OnApplicationShutdown {
  private stopGauges: (() => void) | undefined;

  constructor(@Inject(LOCK_ENGINE) private readonly engine: LockEngine) {}

  onModuleInit(): void {
    const meter = metrics.getMeter(LIBRARY_NAME);
    const tracer = trace.getTracer(LIBRARY_NAME);
    const { reporter } = this.engine.runtime;
    reporter.observe(eventRecorder(meter));
    reporter.observe((event) => traceWait(tracer, event));
    this.stopGauges = observeGauges(meter, this.engine);
  }

  /** Stops only the gauges. The engine closes after this module, and may still report a loss. */
  onApplicationShutdown(): void {
    this.stopGauges?.();
  }
}

function eventRecorder(meter: Meter): (event: LockEvent) => void {
  const events = meter.createCounter('lock.events', {
    description: 'What happened to lock calls',
    unit: '{event}',
  });
  const waits = meter.createHistogram('lock.wait.duration', {
    description: 'From the call to the grant or the refusal',
    ...SECONDS,
  });
  const holds = meter.createHistogram('lock.hold.duration', {
    description: 'From the grant to the end of the work or the loss',
    ...SECONDS,
  });
  return ({ type, name, waited, held }) => {
    const attributes = { [NAME]: name, [OUTCOME]: type };
    events.add(1, attributes);
    if (waited !== undefined) waits.record(waited / 1000, attributes);
    if (held !== undefined) holds.record(held / 1000, attributes);
  };
}

/** Makes the span after the wait. Listeners run in the caller's context, which gives its parent. */
function traceWait(tracer: Tracer, { type, name, waited }: LockEvent): void {
  if (waited === undefined) return;
  const now = Date.now();
  const attributes = { [NAME]: name, [OUTCOME]: type };
  const span = tracer.startSpan(`lock.wait ${name}`, { startTime: now - waited, attributes });
  if (type === 'unavailable') span.setStatus({ code: SpanStatusCode.ERROR });
  span.end(now);
}

function observeGauges(meter: Meter, engine: LockEngine): () => void {
  const holders = meter.createObservableGauge('lock.holders', {
    description: 'Calls that hold a lock',
    unit: '{call}',
  });
  const waiters = meter.createObservableGauge('lock.waiters', {
    description: 'Calls that wait for a lock',
    unit: '{call}',
  });
  // A gauge that is no longer observed keeps its last value, so each name goes on reporting zero.
  const names = new Set<string>();
  engine.runtime.reporter.observe(({ name }) => names.add(name));
  const observe: BatchObservableCallback = (result) => {
    const census = engine.census();
    for (const name of census.keys()) names.add(name);
    for (const name of names) {
      result.observe(holders, census.get(name)?.holders ?? 0, { [NAME]: name });
      result.observe(waiters, census.get(name)?.waiters ?? 0, { [NAME]: name });
    }
  };
  meter.addBatchObservableCallback(observe, [holders, waiters]);
  return () => meter.removeBatchObservableCallback(observe, [holders, waiters]);
}
