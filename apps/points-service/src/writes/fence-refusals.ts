import { HttpStatus, Injectable, Logger } from '@nestjs/common';
import { metrics } from '@opentelemetry/api';
import { ApiError } from '../http/errors.js';

/** Counts the times that the database stopped a holder whose lock had passed to another. */
@Injectable()
export class FenceRefusals {
  private readonly logger = new Logger(FenceRefusals.name);
  private readonly counter = metrics.getMeter('points').createCounter('points.fence.refusals', {
    description: 'Claims and writes that the database refused for a stale fence',
  });

  constructor() {
    // An alert on the first refusal needs a series that starts at zero.
    this.counter.add(0);
  }

  /** Records one, and gives the error to throw. */
  report(row: string): ApiError {
    this.counter.add(1);
    this.logger.warn(`Refused a stale holder of ${row}`);
    const message = 'The lock passed to another request. Nothing changed; try again';
    return new ApiError(HttpStatus.CONFLICT, 'STALE_FENCE', message);
  }
}
