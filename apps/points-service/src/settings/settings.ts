const ONE_HOUR = 3_600_000;

/** What the environment says. A missing or wrong variable stops the boot, and is named. */
export class Settings {
  readonly host: string;
  readonly port: number;
  readonly redisUrl: string;
  readonly databaseUrl: string;
  readonly databaseTimeout: number;
  readonly lockTtl: number;
  readonly lockWait: number;

  constructor(private readonly env: NodeJS.ProcessEnv) {
    // The service has no authentication, so it stays on loopback unless told otherwise.
    this.host = env.HOST || '127.0.0.1';
    this.port = this.wholeNumber('PORT', 0, 65_535) ?? 3000;
    this.redisUrl = this.url('REDIS_URL');
    this.databaseUrl = this.url('DATABASE_URL');
    this.databaseTimeout = this.wholeNumber('DATABASE_TIMEOUT', 100, ONE_HOUR) ?? 5000;
    this.lockTtl = this.wholeNumber('LOCK_TTL', 100, ONE_HOUR) ?? 10_000;
    this.lockWait = this.wholeNumber('LOCK_WAIT', 0, ONE_HOUR) ?? 15_000;
  }

  private url(name: string): string {
    const text = this.env[name];
    if (!text) throw new Error(`${name} must be set to a URL`);
    return text;
  }

  private wholeNumber(name: string, min: number, max: number): number | undefined {
    const text = this.env[name];
    if (!text) return undefined;
    const value = Number(text);
    if (!Number.isInteger(value) || value < min || value > max) {
      throw new Error(`${name} must be a whole number from ${min} to ${max}`);
    }
    return value;
  }
}
