import fc from 'fast-check';

export const APPS = 2;

const TRAPS = ['at once', 'then', 'constructor', 'result', 'abort listener', 'onBusy'] as const;
export type Trap = (typeof TRAPS)[number];

/** Some of the user's code, and the steps that it starts. Times are in milliseconds. */
interface Body {
  /** After the scenario starts, or after the enclosing body does. */
  startsAfter: number;
  worksFor: number;
  throws: boolean;
  inner: readonly Step[];
  awaitsInner: boolean;
}

export interface CallStep extends Body {
  /** A `ticket` is a handle that is detached. `resume` and `withTicket` try the latest ticket, and ignore `keys`. */
  via: 'call' | 'handle' | 'ticket' | 'resume' | 'withTicket' | 'leader' | 'on call';
  keys: readonly string[];
  options: { ttl: number; wait: number; reentrant: boolean; minHold: number; maxHold?: number };
  sharing: { limit?: number; weight?: number; mode?: 'shared' };
  extra: { singleFlight?: true; name?: string; onUnavailable?: true; onBusy?: true };
  detachesFor: number;
  /** Where else the user's code throws in this call. */
  trap: Trap | undefined;
  abortsAfter: number | undefined;
}

export interface ScopeStep extends Body {
  via: 'scope';
  /** A transaction leaves those around it, and takes a moment to commit. */
  isTransaction: boolean;
}

export type Step = CallStep | ScopeStep;

export interface Fault {
  /** It strikes `delay` after this many holders have entered, since an idle moment shows nothing. */
  afterHolds: number;
  delay: number;
  /** A `block` stops the event loop. A `shutdown` closes the first app. */
  kind: 'force' | 'evict' | 'outage' | 'silence' | 'block' | 'shutdown';
  key: string;
  lasts: number;
}

export interface Network {
  /** What each message to or from the store takes, in turn. */
  delays: number[];
  recheckIn: number;
  safeFor: number;
  resendsRenewals: boolean;
}

export interface Scenario {
  steps: { app: number; step: Step }[];
  faults: readonly Fault[];
  network: Network;
}

/** The values that each field of a step is drawn from. */
type Palette = {
  [Name in keyof Fields]: readonly Fields[Name][];
};
type Fields = Omit<CallStep, 'options' | 'inner'> &
  Omit<CallStep['options'], 'maxHold'> & {
    maxHold: number | undefined;
    /** How many steps a body starts. */
    width: number;
    isScope: boolean;
    isTransaction: boolean;
  };

const oneOf = fc.constantFrom;

const ID = 'id:507f1f77bcf86cd799439011';
const [UPPER, MIXED] = ['id:507F1F77BCF86CD799439011', ID.replace('f', 'F')];
const FLIGHT = { singleFlight: true, name: 'report' } as const;
const READER = { mode: 'shared' } as const;

/** Plain calls that wait for as long as it takes, and start no others. */
const PATIENT: Palette = {
  via: ['call'],
  isScope: [false],
  isTransaction: [false, true],
  width: [0],
  keys: [['a'], ['a'], ['a'], ['b'], ['a', 'b'], ['b', 'c'], ['a', 'b', 'c']],
  sharing: [{}],
  extra: [{}],
  ttl: [100, 100, 300],
  wait: [Infinity],
  reentrant: [false, true],
  minHold: [0, 0, 0, 0, 0, 0, 30, 200],
  maxHold: [undefined],
  detachesFor: [2, 50, 5000],
  startsAfter: [0, 0, 0, 1, 2, 4, 10, 50],
  worksFor: [0, 0, 0, 1, 3, 20, 150],
  throws: [false, false, true],
  awaitsInner: [false, true],
  trap: [...TRAPS, ...Array<undefined>(12)],
  abortsAfter: [0, 2, 25, ...Array<undefined>(12)],
};

const NESTED: Palette = {
  ...PATIENT,
  width: [0, 1, 1, 2],
  keys: [['a'], ['b'], ['a', 'b'], ['a', 'b'], ['a', 'b', 'c']],
  reentrant: [false, true, true],
  wait: [0, 5, 60, 600, 600, 600],
  maxHold: [undefined, undefined, undefined, 10, 120],
  worksFor: [0, 1, 3, 20, 20, 150, 600],
};

const SHARINGS = [
  {},
  {},
  {},
  READER,
  READER,
  READER,
  { limit: 3 },
  { limit: 3, weight: 2 },
  { limit: 2 },
];

const EVERYTHING: Palette = {
  ...NESTED,
  via: [
    'call',
    'call',
    'call',
    'call',
    'handle',
    'ticket',
    'ticket',
    'resume',
    'withTicket',
    'leader',
    'on call',
  ],
  extra: [{}, {}, FLIGHT, { onUnavailable: true }],
  isScope: [false, false, true],
  keys: [['a'], ['a'], ['a'], ['a'], ['a', 'b'], ['a', 'b'], [ID], [UPPER], ['a', MIXED]],
  sharing: SHARINGS,
};

function stepOf(palette: Palette, depth: number): fc.Arbitrary<Step> {
  const choices = Object.entries(palette).map(([name, values]) => [
    name,
    oneOf<unknown[]>(...values),
  ]);
  const fields = fc.record(Object.fromEntries(choices)) as fc.Arbitrary<Fields>;
  const step = depth > 0 && stepOf(palette, depth - 1);
  const bodies = palette.width.map((length) =>
    step ? fc.array(step, { minLength: length, maxLength: length }) : fc.constant([]),
  );
  const call = fc.tuple(fields, fc.oneof(...bodies)).map(([all, inner]): Step => {
    const {
      isScope: _,
      isTransaction: __,
      width: ___,
      ttl,
      wait,
      reentrant,
      minHold,
      maxHold,
      ...rest
    } = all;
    return { ...rest, options: { ttl, wait, reentrant, minHold, maxHold }, inner };
  });
  if (!step) return call;
  const scope = fc
    .tuple(fields, fc.array(step, { minLength: 1, maxLength: 3 }))
    .map(([{ startsAfter, worksFor, throws, awaitsInner, isTransaction }, inner]): Step => {
      return { via: 'scope', isTransaction, startsAfter, worksFor, throws, awaitsInner, inner };
    });
  return fc.oneof(...palette.isScope.map((isScope) => (isScope ? scope : call)));
}

function stepsOf(palette: Palette, maxLength: number) {
  const step = stepOf(palette, 2);
  return fc.array(fc.record({ app: oneOf(0, 0, 1), step }), {
    minLength: 1,
    maxLength,
    size: 'max',
  });
}

function crowdsOf(steps: fc.Arbitrary<Scenario['steps']>, sizes: fc.Arbitrary<number>) {
  return fc
    .tuple(steps, sizes)
    .map(([kinds, length]) => kinds.flatMap((kind) => Array.from({ length }, () => kind)));
}

/**
 * Each scenario draws a few values of each field, and makes all of its steps from those. Were every
 * step drawn from all values, two readers with one `ttl` would seldom meet on one key.
 */
function narrowed(palette: Palette, maxLength: number) {
  const few = Object.entries(palette).map(([name, values]) => [
    name,
    fc.array(oneOf<unknown[]>(...values), { minLength: 1, maxLength: 2 }),
  ]);
  const palettes = fc.record(Object.fromEntries(few)) as fc.Arbitrary<Palette>;
  return palettes.chain((drawn) => {
    // Some ordinary calls are always there, for the others to disturb.
    const { via, keys, isScope, maxHold, trap, abortsAfter, worksFor } = drawn;
    const mild: Partial<Palette> = {
      via: ['call', ...via],
      keys: [['a'], ...keys],
      isScope: [false, ...isScope],
      maxHold: [undefined, ...maxHold],
      worksFor: [20, 150, ...worksFor],
      trap: [undefined, undefined, ...trap],
      abortsAfter: [undefined, undefined, ...abortsAfter],
    };
    return crowdsOf(stepsOf({ ...drawn, ...mild }, maxLength), oneOf(1, 1, 3));
  });
}

function faultsOf(kinds: Fault['kind'][], lasts: number[], maxLength: number) {
  const fault = fc.record({
    afterHolds: oneOf(0, 1, 1, 2, 2, 3, 3, 5),
    delay: oneOf(0, 0, 0, 1, 2, 10, 40, 200),
    kind: oneOf(...kinds),
    key: oneOf('a', 'a', 'b', ID, UPPER, MIXED),
    lasts: oneOf(...lasts),
  });
  return fc.array(fault, { minLength: 1, maxLength });
}

const quickNetwork = {
  delays: fc.array(fc.nat(3), { minLength: 1 }),
  recheckIn: fc.constant(50),
  safeFor: oneOf(Infinity, 100),
  resendsRenewals: fc.boolean(),
};

const roughNetwork = fc.record({
  ...quickNetwork,
  delays: fc.oneof(
    quickNetwork.delays,
    fc.array(fc.nat(25), { minLength: 1 }),
    fc.array(oneOf(0, 0, 0, 0, 0, 1, 1, 1, 2, 5, 30, 120, 250), { minLength: 1, maxLength: 30 }),
  ),
});

const LOSSES: Fault['kind'][] = ['force', 'evict', 'outage', 'silence', 'silence', 'block'];

/** A quick and sound store, which nobody asks again unless it wakes them. */
function calm(palette: Palette): fc.Arbitrary<Scenario> {
  // Many calls of one kind, so that a lease uses up the fences that were reserved for it.
  const crowds = crowdsOf(stepsOf(palette, 3), fc.integer({ min: 9, max: 20 }));
  return fc.record({
    steps: fc.oneof(stepsOf(palette, 24), narrowed(palette, 12), crowds),
    faults: fc.constant([]),
    network: fc.record({ ...quickNetwork, recheckIn: fc.constant(3_600_000) }),
  });
}

export const calmCalls = calm(PATIENT);
export const calmSharing = calm({ ...PATIENT, sharing: SHARINGS });

/** Plain calls that nest, on a store that is slow, fails and forgets. */
export const roughCalls: fc.Arbitrary<Scenario> = fc.record({
  steps: narrowed(NESTED, 4),
  faults: faultsOf(LOSSES, [20, 150, 400, 400], 3),
  network: roughNetwork,
});

/** Every way to use a key, on a sound store, through blocks that a long `ttl` is meant to carry. */
export const soundMixtures: fc.Arbitrary<Scenario> = fc.record({
  steps: narrowed({ ...EVERYTHING, ttl: [5000] }, 4),
  faults: faultsOf(['block'], [0, 500, 500], 1),
  network: fc.record(quickNetwork),
});

/** Every way to use a key, through every fault and a shutdown. */
export const roughMixtures: fc.Arbitrary<Scenario> = fc.record({
  steps: narrowed(EVERYTHING, 4),
  faults: faultsOf([...LOSSES, 'shutdown'], [20, 150, 400, 400], 3),
  network: roughNetwork,
});

/** Calls that share flights, in and out of scopes, with handlers of their own, through every fault. */
export const roughFlights: fc.Arbitrary<Scenario> = fc.record({
  steps: crowdsOf(
    stepsOf(
      {
        ...NESTED,
        width: [0, 0, 0, 1],
        keys: [['a'], ['a'], ['a'], ['a', 'b']],
        isScope: [false, false, false, true],
        extra: [
          FLIGHT,
          FLIGHT,
          { ...FLIGHT, name: 'other' },
          { ...FLIGHT, onBusy: true },
          { ...FLIGHT, onUnavailable: true },
        ],
      },
      6,
    ),
    oneOf(1, 2),
  ),
  faults: faultsOf([...LOSSES, 'shutdown'], [20, 150, 400], 2),
  network: roughNetwork,
});
