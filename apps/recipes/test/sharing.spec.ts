import { once } from 'node:events';
import { createServer, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { waitFor } from '@app/dev-servers';
import { describe, expect, it } from '@jest/globals';
import { ConflictException } from '@nestjs/common';
import { Catalog } from '../src/catalog.js';
import { Broker, type Message, Outbox, OutboxRelay } from '../src/outbox-relay.js';
import { PartnerClient } from '../src/partner-client.js';
import { Seats } from '../src/seats.js';
import { Apps, gate, times } from './support/apps.js';

const apps = new Apps();

it("a partner's API gets three calls at a time from two apps, and never a fourth", async () => {
  const open: ServerResponse[] = [];
  let most = 0;
  const partner = createServer((_request, response) => {
    most = Math.max(most, open.push(response));
  });
  await once(partner.listen(0, '127.0.0.1'), 'listening');
  try {
    const { port } = partner.address() as AddressInfo;
    const url = `http://127.0.0.1:${port}`;
    const clients = await apps.pair(() => new PartnerClient({ url, callsAtOnce: 3 }));
    const quotes = times(12, (index) => clients[index % 2]!.quote('hat'));
    for (let left = 12; left > 0; left--) {
      await waitFor(() => open.length >= Math.min(3, left), 'all places to be taken');
      open.shift()!.end('5');
    }
    expect([await quotes, most]).toEqual([Array(12).fill(5), 3]);
  } finally {
    partner.close().closeAllConnections();
  }
});

it('searches run side by side, and none sees the index half rebuilt', async () => {
  let products = ['old'];
  let searching = 0;
  const [slowSearch, cleared] = [gate(), gate()];
  const [first, second] = await apps.pair(
    () =>
      new Catalog({
        find: async (text) => {
          searching++;
          if (text === 'slow') await slowSearch.reach();
          return products;
        },
        clear: () => ((products = []), cleared.reach()),
        add: async (added) => void (products = [...added]),
      }),
  );
  const early = [first.search('slow'), first.search('slow'), second.search('slow')];
  await waitFor(() => searching === 3, 'three searches at once');
  const rebuild = second.rebuild(['new']);
  slowSearch.open();
  await cleared.reached;
  const late = [first.search('quick'), second.search('quick')];
  await sleep(50);
  cleared.open();

  await rebuild;
  expect(await Promise.all(early)).toEqual([['old'], ['old'], ['old']]);
  expect(await Promise.all(late)).toEqual([['new'], ['new']]);
});

it('one app relays the outbox in order, and another goes on when it shuts down', async () => {
  const all = Array.from({ length: 20 }, (_, id) => ({ id }));
  const rows = all.slice(0, 10);
  const published: [app: string, id: number][] = [];
  const outbox: Outbox = {
    oldest: async () => rows[0],
    remove: async (message) => void rows.splice(rows.indexOf(message), 1),
  };
  const boot = (app: string) => {
    const publish = ({ id }: Message) => sleep(2).then(() => published.push([app, id]));
    return apps.boot({
      providers: [
        OutboxRelay,
        { provide: Outbox, useValue: outbox },
        { provide: Broker, useValue: { publish } },
      ],
    });
  };
  const first = await boot('first');
  await waitFor(() => published.length > 0, 'the first app to lead');
  await boot('second');
  rows.push(...all.slice(10, 15));
  await waitFor(() => rows.length === 0, 'an empty outbox');
  await first.close();
  rows.push(...all.slice(15));
  await waitFor(() => rows.length === 0, 'the second app to empty it');
  expect(published).toEqual(all.map(({ id }) => [id < 15 ? 'first' : 'second', id]));
});

describe('a seat', () => {
  async function openSeats() {
    const sold = new Map<string, string>();
    const sales = {
      isSold: async (seat: string) => sold.has(seat),
      sell: async (seat: string, userId: string) => {
        if (userId === 'declined') throw new Error('The card was declined');
        sold.set(seat, userId);
      },
    };
    const [here, there] = await apps.pair((locks) => new Seats(locks, sales));
    return { here, there, sold };
  }

  it('that one app reserved is refused to others, and is bought in another app', async () => {
    const { here, there, sold } = await openSeats();
    const ticket = await here.reserve('12A');
    await expect(there.reserve('12A')).rejects.toBeInstanceOf(ConflictException);
    await there.buy('12A', ticket, 'ann');
    expect([...sold]).toEqual([['12A', 'ann']]);
    await expect(here.reserve('12A')).rejects.toBeInstanceOf(ConflictException);
  });

  it('is bought once with one ticket', async () => {
    const { here, there, sold } = await openSeats();
    const ticket = await here.reserve('12B');
    await here.buy('12B', ticket, 'ann');
    await expect(there.buy('12B', ticket, 'bob')).rejects.toMatchObject({ status: 410 });
    expect([...sold]).toEqual([['12B', 'ann']]);
  });

  it('stays reserved after a declined card', async () => {
    const { here, there, sold } = await openSeats();
    const ticket = await here.reserve('12C');
    await expect(here.buy('12C', ticket, 'declined')).rejects.toThrow('declined');
    await expect(there.reserve('12C')).rejects.toBeInstanceOf(ConflictException);
    await there.buy('12C', ticket, 'ann');
    expect([...sold]).toEqual([['12C', 'ann']]);
  });

  it('is not sold for a malformed ticket, or for that of another seat', async () => {
    const { here, sold } = await openSeats();
    for (const ticket of ['forged', await here.reserve('30F')])
      await expect(here.buy('1A', ticket, 'bob')).rejects.toMatchObject({ status: 410 });
    expect(sold.size).toBe(0);
  });
});
