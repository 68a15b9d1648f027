import type { PerKey } from '../history/events.js';
import type { FromWorker, Order, Query, ToWorker } from './protocol.js';

/** A worker's line to the process that runs the faults and keeps the unfenced copy. */
export class Coordinator {
  private readonly unanswered = new Map<string, (values: PerKey) => void>();

  constructor(obey: (order: Order) => void) {
    process.on('message', (message: ToWorker) => {
      if (message.type !== 'answer') return obey(message);
      this.unanswered.get(message.call)?.(message.values);
      this.unanswered.delete(message.call);
    });
  }

  send(message: FromWorker): void {
    process.send!(message);
  }

  ask(query: Query): Promise<PerKey> {
    return new Promise((answered) => {
      this.unanswered.set(query.call, answered);
      this.send(query);
    });
  }
}
