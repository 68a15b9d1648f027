import { createHash } from 'node:crypto';
import {
  BadRequestException,
  type CallHandler,
  type ExecutionContext,
  Injectable,
  type NestInterceptor,
} from '@nestjs/common';
import type { Request } from 'express';
import { from, lastValueFrom, type Observable } from 'rxjs';
import { Writes } from './writes.js';

const KEY = /^[!-~]{1,255}$/;

/** Leads each request that may write through `Writes`. */
@Injectable()
export class WritesInterceptor implements NestInterceptor {
  constructor(private readonly writes: Writes) {}

  intercept(context: ExecutionContext, next: CallHandler): Observable<unknown> {
    const request = context.switchToHttp().getRequest<Request>();
    if (['GET', 'HEAD'].includes(request.method)) return next.handle();
    const key = request.get('Idempotency-Key');
    if (key !== undefined && !KEY.test(key)) {
      throw new BadRequestException('Idempotency-Key must be 1 to 255 visible ASCII characters');
    }
    const handle = (): Promise<unknown> => lastValueFrom(next.handle());
    const keyed = key === undefined ? undefined : { key, fingerprint: fingerprintOf(request) };
    return from(this.writes.answer(keyed, handle));
  }
}

/** The same for two requests that differ only in the order or spacing of their fields. */
function fingerprintOf({ method, path, body = {} }: Request): string {
  const fields = Object.entries(body).sort(([a], [b]) => (a < b ? -1 : 1));
  return createHash('sha256')
    .update(JSON.stringify([method, path, fields]))
    .digest('base64');
}
