/** Set by jest.config.ts. */
declare const IOREDIS_PACKAGE: 'ioredis' | 'ioredis5';

/** The installed package that answers to the name `ioredis` in this run. */
export const IOREDIS = IOREDIS_PACKAGE;
