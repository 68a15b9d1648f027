import { expect, it } from '@jest/globals';
import { Settings } from './settings.js';

const urls = { REDIS_URL: 'redis://cache', DATABASE_URL: 'postgres://db' };

it('the default is port 3000 on loopback, also when HOST is empty', () => {
  expect(new Settings({ ...urls, HOST: '' })).toMatchObject({ host: '127.0.0.1', port: 3000 });
});

it('HOST and PORT say otherwise', () => {
  expect(new Settings({ ...urls, HOST: '::1', PORT: '0' })).toMatchObject({ host: '::1', port: 0 });
});

it.each([
  ['PORT', '65536'],
  ['LOCK_TTL', '10s'],
  ['DATABASE_URL', ''],
])('%s="%s" is refused by name', (name, value) => {
  expect(() => new Settings({ ...urls, [name]: value })).toThrow(`${name} must be`);
});
