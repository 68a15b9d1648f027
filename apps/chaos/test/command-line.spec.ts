import { describe, expect, it } from '@jest/globals';
import { parseCommandLine } from '../src/command-line.js';
import { schedule } from '../src/faults/schedule.js';
import type { Settings } from '../src/settings.js';

const plansOf = (line: string) => [...schedule(parseCommandLine(line.split(' ')) as Settings)];

describe('the command line', () => {
  it('gives the same schedule for the same seed, and another for another', () => {
    expect(plansOf('--seed 7')).toEqual(plansOf('--seed 7'));
    expect(plansOf('--seed 7')).not.toEqual(plansOf('--seed 8'));
  });

  it('strikes once with each fault that it names', () => {
    const names = plansOf('--topology cluster --faults kill,slot-migration').map(
      ({ name }) => name,
    );
    expect(names.sort()).toEqual(['kill', 'slot-migration']);
  });

  it.each([
    ['--topology ring', /--topology takes single, sentinel, cluster; not "ring"/],
    ['--duration 30m', /--duration takes a whole number/],
    ['--ttl 10', /--ttl takes a whole number from 500/],
    ['--faults slot-migration', /--faults takes kill, .*; not "slot-migration"/],
    ['--classic --faults kill', /--classic only freezes/],
    ['--confirm-replicas', /--confirm-replicas needs/],
    ['--sead 1', /--sead/],
  ])('refuses %s', (line, message) => {
    expect(() => plansOf(line)).toThrow(message);
  });
});
