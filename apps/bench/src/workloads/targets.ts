import { CONTENDERS, type ContenderName } from '../contenders/contenders.js';
import type { Figures } from '../harness/figures.js';
import type { Standing } from '../harness/race.js';
import { medianOf } from '../harness/statistics.js';
import { figure, percent } from '../report/format.js';
import type { Verdict } from '../report/section.js';

/** Gives undefined if the contenders that it compares did not run. */
export type Target = (standings: readonly Standing[]) => Verdict | undefined;

export function rateAtLeast(times: number): Target {
  return againstBestPeer('rate', `rate at least ${times}× the best peer's`, (is) => is >= times);
}

export function redisCpuAtMost(times: number): Target {
  const target = `Redis CPU time a lock at most ${times}× the best peer's`;
  return againstBestPeer('redisCpu', target, (is) => is <= times);
}

export function p99WaitAtMost(times: number): Target {
  const target = `p99 wait at most ${times}× the best peer's`;
  return againstBestPeer('p99Wait', target, (is) => is <= times);
}

export function shareOfUnlockedRate(share: number): Target {
  return (standings) => {
    const ours = median(standings, 'with-lock', 'rate');
    const unlocked = median(standings, 'no-lock', 'rate');
    if (ours === undefined || unlocked === undefined) return undefined;
    return {
      target: `rate at least ${percent(share)} of the work's own, back to back`,
      measured: percent(ours / unlocked),
      met: ours / unlocked >= share,
    };
  };
}

export const underOneCommand: Target = (standings) => {
  const commands = median(standings, 'with-lock', 'commands');
  if (commands === undefined) return undefined;
  return { target: 'under 1 command a lock', measured: figure(commands), met: commands < 1 };
};

export const confirmationsAreShared: Target = (standings) => {
  const waits = median(standings, 'with-lock-confirmed', 'waitCommands');
  if (waits === undefined) return undefined;
  return {
    target: 'one confirmation serves a batch: under 0.1 WAIT a lock',
    measured: figure(waits),
    met: waits > 0 && waits < 0.1,
  };
};

export function median(
  standings: readonly Standing[],
  name: ContenderName,
  field: keyof Figures,
): number | undefined {
  const standing = standings.find(({ contender }) => contender === name);
  return standing && medianOf(standing.rounds, (round) => round[field]);
}

/** The best peer is chosen for each figure: the fastest for a rate, the lowest for a cost. */
function againstBestPeer(
  field: keyof Figures,
  target: string,
  isMet: (ratio: number) => boolean,
): Target {
  return (standings) => {
    const ours = median(standings, 'with-lock', field);
    const best = standings
      .filter(({ contender }) => CONTENDERS[contender].role === 'peer')
      .map(({ contender }) => ({ contender, value: median(standings, contender, field)! }))
      .sort((a, b) => a.value - b.value)
      .at(field === 'rate' ? -1 : 0);
    if (ours === undefined || best === undefined) return undefined;
    const ratio = ours / best.value;
    const measured = `${figure(ratio)}× ${CONTENDERS[best.contender].label}`;
    return { target, measured, met: isMet(ratio) };
  };
}
