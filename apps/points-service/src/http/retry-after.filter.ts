import { type ArgumentsHost, Catch } from '@nestjs/common';
import { BaseExceptionFilter } from '@nestjs/core';
import type { Response } from 'express';
import { LockBusyError } from 'nestjs-with-lock';
import { TooSoonError } from './errors.js';

@Catch(LockBusyError, TooSoonError)
export class RetryAfterFilter extends BaseExceptionFilter {
  override catch(error: LockBusyError | TooSoonError, host: ArgumentsHost): void {
    const seconds = Math.ceil(error.retryAfter / 1000);
    host.switchToHttp().getResponse<Response>().setHeader('Retry-After', seconds);
    super.catch(error, host);
  }
}
