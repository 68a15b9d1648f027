import { describe, expect, it } from '@jest/globals';
import { noTickIsMissedInSilence, noTickRunsTwice } from '../src/checks/ticks.js';
import type { HistoryEvent, TickEvent } from '../src/history/events.js';
import { faultOf, findingsOf } from './histories.js';

function ran(tick: number, worker = 1, at = tick + 5): TickEvent {
  return { type: 'tick', was: 'ran', tick, dueAt: tick, at, worker, process: `w${worker}` };
}

const killed = (at: number): HistoryEvent => ({ type: 'exit', process: 'w1', at, how: 'killed' });

describe('the check that no tick runs twice', () => {
  const findings = findingsOf(noTickRunsTwice);
  const twice = [ran(1000), ran(1000, 2, 4000)];
  const restart = faultOf('empty-restart', 2000, 3000);

  it('finds a second run, even after a restart that the first runner lived through', async () => {
    expect(await findings(ran(1000), ran(2000, 2))).toEqual([]);
    expect(await findings(twice)).toEqual([
      'w1 and w2 both ran the tick of 1970-01-01T00:00:01.000Z',
    ]);
    expect(await findings(twice, restart)).toHaveLength(1);
    expect(await findings(twice, killed(1500))).toHaveLength(1);
  });

  it('passes one whose key Redis lost after its runner had died', async () => {
    expect(await findings(twice, killed(1500), restart)).toEqual([]);
  });
});

describe('the check that no tick is missed in silence', () => {
  const findings = findingsOf(noTickIsMissedInSilence);
  const gap = [ran(1000), ran(3000)];
  const stalls = (workers: number[]): HistoryEvent[] =>
    workers.map((worker) => ({ type: 'stall', process: `w${worker}`, from: 1900, until: 3000 }));

  it('finds a gap, even if one worker was frozen in it or killed around it', async () => {
    expect(await findings(gap)).toEqual([
      'the tick of 1970-01-01T00:00:02.000Z did not run, and no log says so',
    ]);
    expect(await findings(gap, stalls([0]), killed(1500), killed(3500))).toHaveLength(1);
  });

  it('passes one that was logged, that a killed worker may have had, or in which none could run', async () => {
    expect(await findings(gap, { ...ran(2000), was: 'skipped' })).toEqual([]);
    expect(await findings(gap, killed(2010))).toEqual([]);
    expect(await findings(gap, stalls([0, 1, 2, 3, 4]))).toEqual([]);
  });
});
