// What `npm run model` checks. Each entry gives the macros of one search of a model.

const RESTART = { CALLS: 2, RESTARTS: 1, PROMOTIONS: 0 };
const FAILOVER = { CALLS: 2, RESTARTS: 0, PROMOTIONS: 1 };
const BOTH = { CALLS: 2, RESTARTS: 1, PROMOTIONS: 1 };
const SKIPPED_GRACE = { ...RESTART, SKIPS_GRACE: 1 };
const KEEPING = { KEEPS_ITS_KEY: 1 };

/** No run of the whole protocol may break an assertion. */
const proof = (name, macros) => ({ name, macros, breaks: undefined });

/** With the safeguard taken out, some run must break the assertion that is named. */
const without = (safeguard, macros, breaks) => ({
  name: `without ${safeguard}`,
  macros: { ...macros, [`WITHOUT_${safeguard}`]: 1 },
  breaks,
});

const OF_LEASE = [
  proof('two restarts', { ...RESTART, ...KEEPING, RESTARTS: 2 }),
  proof('a restart, with three calls', { ...RESTART, ...KEEPING, CALLS: 3 }),
  proof('a failover', { ...FAILOVER, ...KEEPING }),
  proof('a failover and a restart', { ...BOTH, ...KEEPING }),
  proof('a restart, and a call that skips the grace', SKIPPED_GRACE),

  without('OWNER_CHECK', { ...RESTART, CALLS: 3 }, 'one_holder'),
  without('GRACE', RESTART, 'one_holder'),
  without('SHARED_AGE', RESTART, 'one_holder'),
  without('TRUST_LIMIT', RESTART, 'one_holder'),
  without('TAKING_BACK', { ...RESTART, ...KEEPING }, 'holder_keeps_its_key'),
  without('HIGHEST_FENCE', SKIPPED_GRACE, 'overtaken_holder_is_told'),
  without('PROOF', FAILOVER, 'one_holder'),
  without('PROOF_AT_REPLY', FAILOVER, 'one_holder'),
  without('LONGER_GRACE', FAILOVER, 'one_holder'),
  without('LONGER_GRACE_AFTER_RESTART', BOTH, 'one_holder'),
  without('TIME_TO_SPARE', FAILOVER, 'one_holder'),
  without('ONE_WAY', { ...FAILOVER, ...KEEPING }, 'holder_keeps_its_key'),
];

const TWO_APPS = { APPS: 2, JOINS: 2, RESTARTS: 1, PROMOTIONS: 0 };
const THREE_APPS = { ...TWO_APPS, APPS: 3, JOINS: 3, MIXED: 1 };
const PROMOTION = { ...TWO_APPS, RESTARTS: 0, PROMOTIONS: 1 };
const PROMOTION_AND_RESTART = { ...PROMOTION, JOINS: 1, RESTARTS: 1 };
const PASSED_OVER = 'nobody_is_passed_over';

const OF_MEMBERS = [
  proof('a restart, with three apps that differ', THREE_APPS),
  proof('two restarts', { ...TWO_APPS, JOINS: 3, RESTARTS: 2, MIXED: 1 }),
  proof('a failover', PROMOTION),
  proof('a failover and a restart', PROMOTION_AND_RESTART),
  // A protocol in which no grace ended early would pass all of those.
  {
    name: 'a grace ends early',
    macros: { ...PROMOTION, ENDS_EARLY: 1 },
    breaks: 'no_grace_ends_early',
  },

  without('SHORT_TRUST', TWO_APPS, PASSED_OVER),
  without('SHORTEST_GRACE', TWO_APPS, PASSED_OVER),
  without('OVERLAP', PROMOTION, PASSED_OVER),
  without('ACKNOWLEDGEMENT', TWO_APPS, PASSED_OVER),
  without('ACKNOWLEDGED_FIRST', THREE_APPS, PASSED_OVER),
  without('AGE_LIMIT', TWO_APPS, PASSED_OVER),
  without('TAKING_BACK_FIRST', TWO_APPS, PASSED_OVER),
  without('NEWEST_VERSION', THREE_APPS, PASSED_OVER),
  without('COMPLETE_LIST', { ...TWO_APPS, RESTARTS: 2 }, PASSED_OVER),
  without('PROVEN_HEARTBEAT', PROMOTION_AND_RESTART, PASSED_OVER),
  without('DEFAULT_GRACE', { ...TWO_APPS, MIXED: 1 }, PASSED_OVER),
  without('AGREED_GRACE', THREE_APPS, PASSED_OVER),
];

const SHOWN = { RESTARTS: 2, EVICTIONS: 0 };
const HIDDEN = { ...SHOWN, HIDDEN: 1 };
const EVICTING = { RESTARTS: 0, EVICTIONS: 2 };
const WAITED_OUT = 'loss_is_waited_out';

const OF_LOSS = [
  proof('a restart and an eviction', { RESTARTS: 1, EVICTIONS: 1 }),
  proof('restarts that it hides', HIDDEN),
  proof('restarts, and an app in a test', { ...SHOWN, TEST: 1 }),
  proof('two evictions', EVICTING),
  // A `judge` that always found a loss would pass all of those.
  { name: 'grants resume', macros: { ...SHOWN, GRANTS: 1 }, breaks: 'nothing_is_granted_again' },

  without('NEW_EPOCH', SHOWN, WAITED_OUT),
  without('UNDONE_HEARTBEAT', HIDDEN, WAITED_OUT),
  without('MISSING_LEASE', HIDDEN, WAITED_OUT),
  without('EVICTED_BACKUP', EVICTING, WAITED_OUT),
  without('EVICTION_BEFORE_BACKUP', EVICTING, WAITED_OUT),
  without('SHORT_GRACE', { ...SHOWN, TEST: 1 }, WAITED_OUT),
];

const ONE_CONNECTION = { HOLDERS: 2, SECOND: 0, CLAIMS: 2, LOSSES: 1 };
const TWO_CONNECTIONS = { HOLDERS: 2, SECOND: 2, CLAIMS: 1, LOSSES: 0 };
const STALE_WRITE = 'no_stale_write';

const OF_FENCE = [
  proof('two losses of rows', { ...ONE_CONNECTION, LOSSES: 2 }),
  proof('three holders', { ...ONE_CONNECTION, HOLDERS: 3, CLAIMS: 1 }),
  ...[1, 2].flatMap((SECOND) => [
    proof(`a second connection of holder ${SECOND}`, { ...TWO_CONNECTIONS, SECOND, CLAIMS: 2 }),
    proof(`the same, and a loss of rows`, { ...TWO_CONNECTIONS, SECOND, LOSSES: 1 }),
  ]),
  // A protocol in which no second connection could write would pass all of those.
  {
    name: 'a side connection writes',
    macros: { ...TWO_CONNECTIONS, SIDE_WRITES: 1 },
    breaks: 'no_side_write',
  },

  without('CLAIM_FIRST', ONE_CONNECTION, STALE_WRITE),
  without('ORDER', ONE_CONNECTION, STALE_WRITE),
  without('SHARE_LOCK', ONE_CONNECTION, STALE_WRITE),
  without('LATE_CLAIM', ONE_CONNECTION, STALE_WRITE),
  without('VISIBLE_CRASH', ONE_CONNECTION, STALE_WRITE),
  without('TRIGGER', ONE_CONNECTION, STALE_WRITE),
  without('STAMP', ONE_CONNECTION, STALE_WRITE),
  without('STATUS', TWO_CONNECTIONS, STALE_WRITE),
  without('ADVISORY_LOCK', TWO_CONNECTIONS, STALE_WRITE),
  without('SIDE_ROW', TWO_CONNECTIONS, STALE_WRITE),
  without('SIDE_ROW_LAST', { ...TWO_CONNECTIONS, LOSSES: 1 }, STALE_WRITE),
];

export const CHECKS = Object.entries({
  'lease.pml': OF_LEASE,
  'members.pml': OF_MEMBERS,
  'loss.pml': OF_LOSS,
  'fence.pml': OF_FENCE,
}).flatMap(([model, checks]) => checks.map((check) => ({ model, ...check })));
