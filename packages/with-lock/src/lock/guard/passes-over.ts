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
 * What a holder leaves running after a good end, such as a timer, is beneath no lock. What it leaves
 * running after a loss is still its work, unless that has gone on to take a lock of its own.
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
