import type { ServerResponse } from 'node:http';
import type { ExecutionContext } from '@nestjs/common';
import { LockBusyError, LockCancelledError, LockError, LockUnavailableError } from '../errors.js';

type ExceptionClass = new (answer: object) => Error;

/** Each package is there whenever its transport is, and is loaded only then. */
const MESSAGE_TRANSPORTS: Partial<Record<string, { from: string; exception: string }>> = {
  rpc: { from: '@nestjs/microservices', exception: 'RpcException' },
  ws: { from: '@nestjs/websockets', exception: 'WsException' },
};

/** Node's own response, under Express or Fastify. */
export function rawResponse(host: ExecutionContext): ServerResponse {
  const response = host.switchToHttp().getResponse<ServerResponse & { raw?: ServerResponse }>();
  return response.raw ?? response;
}

/** Gives the error to throw. Message transports show clients only their own kind of exception. */
export async function forTransport(error: unknown, host: ExecutionContext): Promise<unknown> {
  if (host.getType() === 'http') suggestRetry(error, rawResponse(host));
  const transport = MESSAGE_TRANSPORTS[host.getType()];
  if (!transport || !(error instanceof LockError)) return error;
  const exports = (await import(transport.from)) as Record<string, ExceptionClass>;
  const Exception = exports[transport.exception] as ExceptionClass;
  const { code, message } = error;
  return Object.assign(new Exception({ status: 'error', code, message }), { cause: error });
}

/** An exception of the app's own counts too, if a refusal is its `cause`. */
function suggestRetry(error: unknown, response: ServerResponse): void {
  const refusal = error instanceof LockError ? error : (error as Error | undefined)?.cause;
  if (response.headersSent) return;
  if (refusal instanceof LockBusyError) {
    response.setHeader('Retry-After', String(Math.ceil(refusal.retryAfter / 1000)));
  } else if (refusal instanceof LockUnavailableError || refusal instanceof LockCancelledError) {
    response.setHeader('Retry-After', '1');
  }
}
