import type { Frame } from '../call/context.js';
import { holderIn } from '../call/current-holder.js';
import { Scope } from '../call/scope.js';
import type { Pass } from './guard.js';

/**
 * The passes of the plain locks that code in this frame is beneath, innermost first: those of running
 * holders, and those whose keys an open scope keeps.
 *
 * What a holder leaves running after a good end, such as a timer, is beneath no lock. What it leaves
 * running after a loss is still its work, unless that has gone on to take a lock of its own.
 */
export function passesOver(frame: Frame | undefined): Pass[] {
  const passes = new Set<Pass>();
  let innerSince = -Infinity;
  for (let holder = holderIn(frame); holder; holder = holder.enclosing) {
    const { pass } = holder;
    const wasLost = holder.lossReason !== undefined;
    if (pass && (holder.running || (wasLost && innerSince <= pass.workEndedAt))) passes.add(pass);
    innerSince = holder.since;
  }
  for (const pass of Scope.innermost(frame)?.passes() ?? []) passes.add(pass);
  return [...passes].filter(({ isReader }) => !isReader);
}
