import { currentLock, WithLock } from 'nestjs-with-lock';

export interface PartnerSettings {
  readonly url: string;
  readonly callsAtOnce: number;
}

export class PartnerClient {
  constructor(readonly partner: PartnerSettings) {}

  @WithLock('partner-api', function () {
    return { limit: this.partner.callsAtOnce };
  })
  async quote(sku: string): Promise<unknown> {
    const { signal } = currentLock();
    const url = `${this.partner.url}/quotes/${encodeURIComponent(sku)}`;
    const response = await fetch(url, { signal });
    if (!response.ok) throw new Error(`The partner answered ${response.status}`);
    return response.json();
  }
}
