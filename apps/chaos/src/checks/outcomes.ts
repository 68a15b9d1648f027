import type { Call, History } from '../history/history.js';
import type { Finding } from './finding.js';

/** How a call ends is true to what happened in it, and no process crashes. */
export function trueOutcomes({ calls, exits }: History): Finding[] {
  const untrue = calls.flatMap((call) => {
    const flaw = flawOf(call);
    return flaw ? [{ at: call.ended?.at ?? call.calledAt, text: `${call.id} ${flaw}` }] : [];
  });
  const crashes = exits
    .filter(({ how }) => how === 'crashed')
    .map(({ process, at }) => ({ at, text: `${process} crashed; see workers.log` }));
  return [...untrue, ...crashes];
}

function flawOf({
  entered,
  toldAt,
  validUntil = -Infinity,
  write,
  ended,
}: Call): string | undefined {
  if (toldAt !== undefined && validUntil > toldAt) return 'was valid again after its loss';
  if (!ended) return undefined;
  const { outcome, detail } = ended;
  if (outcome === 'unexpected') return `failed with ${JSON.stringify(detail)}`;
  if (outcome === 'done' && toldAt !== undefined) return 'succeeded after its lock was lost';
  if (outcome === 'done' && write && !write.fenced) return 'succeeded though the fence refused it';
  // A detach that Redis does not confirm is unavailable too, and says that it came after the work.
  const isDetach = detail?.includes('may not have been detached') === true;
  const claimsWork = outcome === 'done' || outcome === 'lost' || isDetach;
  if (claimsWork === Boolean(entered)) return undefined;
  return `ended as ${outcome}, but its work ${entered ? 'ran' : 'did not run'}`;
}
