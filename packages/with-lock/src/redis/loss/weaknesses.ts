import type { Surroundings } from './surroundings.js';

const NO_IDENTITY =
  'Redis does not say in INFO which server it is, so a restart or a failover is noticed only where the stored data shows a loss.';
const COLD_SLOTS =
  "While this Cluster evicts under an allkeys policy, a slot that was idle grants nothing for restartGrace. Put a hash tag in the option prefix, as in '{lock}:'.";

/** One sentence for each promise that these servers weaken. */
export function weaknessesOf({ topology, layout, eras }: Surroundings): string[] {
  const up = topology.servers().filter(({ outage }) => !outage);
  const sentences = [];
  if (up.some(({ info }) => info.identity === undefined)) sentences.push(NO_IDENTITY);
  if (!layout.hasOneSlot && up.some((server) => eras.evictionOf(server).mayTake === 'all'))
    sentences.push(COLD_SLOTS);
  return sentences;
}
