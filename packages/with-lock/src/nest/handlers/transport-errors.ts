import type { ServerResponse } from 'node:http';
import type { ExecutionContext } from '@nestjs/common';
import {
  LockBusyError,
  LockCancelledError,
  LockError,
  LockUnavailableError,
} from '../../common/errors.js';
import { ignore } from '../../common/ignore.js';

type ExceptionClass = new (answer: object) => Error;

/** Each package is there whenever its transport is, and is loaded only then. */
const MESSAGE_TRANSPORTS: Partial<Record<string, { from: string; exception: string }>> = {
  rpc: { from: '@nestjs/microservices', exception: 'RpcException' },
  ws: { from: '@nestjs/websockets', exception: 'WsException' },
};

/** Node's own response, under Express or Fastify. Nothing on another transport. */
export function httpResponse(host: ExecutionContext): ServerResponse | undefined {
  if (host.getType() !== 'http') return undefined;
  const reply = host.getArgByIndex<(ServerResponse & { raw?: ServerResponse }) | undefined>(1);
  const response = reply?.raw ?? reply;
  // Nest also says 'http' for a third party's handlers, unless that party names its transport.
  return typeof response?.setHeader === 'function' ? response : undefined;
}

/** Gives the error to throw. Message transports show clients only their own kind of exception. */
export async function forTransport(error: unknown, host: ExecutionContext): Promise<unknown> {
  const response = httpResponse(host);
  if (response) suggestRetry(error, response);
  const transport = MESSAGE_TRANSPORTS[host.getType()];
  if (!transport || !(error instanceof LockError)) return error;
  // A bundle may not have the package under its name. That must not hide the lock's error.
  const exports = (await import(transport.from).catch(ignore)) as
    Record<string, ExceptionClass> | undefined;
  const Exception = exports?.[transport.exception];
  if (!Exception) return error;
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
