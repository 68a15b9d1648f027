import { hasMethods, type Adapter } from '../hooks/adapter.js';

/**
 * A listener of `emit` inherits the async context of a transaction, but not its handle. If it
 * shared the transaction's locks, it would read before the commit. So it waits for them like any
 * other caller. `emitAsync` is awaited, and is left alone.
 */
export const eventEmitter: Adapter = {
  library: '@nestjs/event-emitter',
  isClient: (value) => hasMethods(value, 'emitAsync', 'onAny', 'waitFor'),
  runnerOf: (emitter) => emitter,
  method: 'emit',
  classify: () => 'is not awaited',
};
