import type { Frame } from '../call/context.js';
import { holderIn } from '../call/current-holder.js';
import { Scope } from '../call/scope.js';
import type { Pass } from './guard.js';

/** The plain locks that some code is beneath. A pass may stand in both. */
export interface Passes {
  /** Those of its holders, innermost first. */
  readonly held: readonly Pass[];
  /** Those whose keys an open scope keeps. There may be thousands, so these are the scopes' own lists, which only grow. */
  readonly kept: readonly (readonly Pass[])[];
}

/**
 * Code that a holder leaves running, such as a timer, is beneath no lock once the holder has ended well.
 * After a loss it still counts as the holder's work, and is refused, unless it has taken a new lock since.
 */
export function passesOver(frame: Frame | undefined): Passes {
  const held: Pass[] = [];
  let innerSince = -Infinity;
  for (let holder = holderIn(frame); holder; holder = holder.enclosing) {
    const { pass } = holder;
    const wasLost = holder.lossReason !== undefined;
    if (pass?.isReader === false && (holder.running || (wasLost && innerSince <= pass.workEndedAt)))
      held.push(pass);
    innerSince = holder.since;
  }
  return { held, kept: Scope.innermost(frame)?.passes() ?? [] };
}
