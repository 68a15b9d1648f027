const MOST_REMEMBERED = 4096;
/** How far back from the latest release a loss is taken to reach. */
const WINDOW = 3000;

/**
 * The latest leases that this app has ended, whose releases are sent again after a loss. A new
 * primary may have the grant and lack the release, which would block the key for its whole `ttl`.
 */
export class RecentReleases {
  private readonly keys: string[] = [];
  private readonly tokens: string[] = [];
  private readonly times: number[] = [];
  private count = 0;

  /** Every release comes through here, so it makes no object. */
  add(key: string, token: string, sentAt: number): void {
    const at = this.count++ % MOST_REMEMBERED;
    this.keys[at] = key;
    this.tokens[at] = token;
    this.times[at] = sentAt;
  }

  latest(): { key: string; token: string }[] {
    const from = Math.max(...this.times) - WINDOW;
    return this.keys.flatMap((key, at) =>
      (this.times[at] as number) >= from ? [{ key, token: this.tokens[at] as string }] : [],
    );
  }
}
