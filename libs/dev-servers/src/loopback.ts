export const LOOPBACK = '127.0.0.1';

export interface Address {
  host: string;
  port: number;
}

export function addressOf({ port }: { port: number }): Address {
  return { host: LOOPBACK, port };
}
