import { hasMethods, type Adapter } from '../hooks/adapter.js';

/**
 * A listener of `emit` inherits the async context of a transaction, but not its handle. It would
 * enter the transaction's keys and read before the commit. `emitAsync` is awaited, and is left alone.
 */
export const eventEmitter: Adapter = {
  library: '@nestjs/event-emitter',
  isClient: (value) => hasMethods(value, 'emitAsync', 'onAny', 'waitFor'),
  runnerOf: (emitter) => emitter,
  method: 'emit',
  classify: () => 'is not awaited',
};
