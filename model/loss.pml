/*
 * How a loss of data is learned: the signs of src/redis/loss/verdict.ts, and the grace that each begins.
 * README.md explains them. checks.mjs sets these macros:
 *
 *   RESTARTS, EVICTIONS  how many there may be, in any order
 *   HIDDEN               INFO shows the same identity after a restart
 *   TEST                 the first app runs under NODE_ENV=test
 *   GRANTS               asserts that nothing is granted after a loss, to show that something is
 *   WITHOUT_<SIGN>       takes one sign out
 *
 * Time passes in ticks. A deadline is the number of ticks left, and an age stops at a whole grace.
 */

#define APPS     2
#define SHORTEST 1
#define GRACE    3

#define MIN(a, b)   ((a) < (b) -> (a) : (b))
#define ONE_LESS(a) ((a) > 0 -> (a) - 1 : 0)
#define OLDER(a)    MIN((a) + 1, GRACE)

#if defined(HIDDEN)
#define IDENTITY 0
#else
#define IDENTITY restarts
#endif
#if defined(TEST)
#define MAY_BE_BRIEF(a) ((a) == 0 && !app[a].usedEarlierEra)
#else
#define MAY_BE_BRIEF(a) false
#endif

/* What a server has, and a snapshot saves. */
typedef Data {
  bool hasRoll;
  byte server;           /* the identity that the roll was begun on */
  byte age;              /* of the roll's grace */
  bool isBrief;
  bool mayEvict;         /* as the roll has it */
  bool hasOwnLedger;     /* the ledger is the one that the roll has noted */
  bool hasLastBeat[APPS];
  bool hasLease[APPS];
}

typedef App {
  bool isChecked;        /* a beat has been answered since it connected, or grew suspicious */
  bool hasBeaten;        /* on a server of the present identity */
  bool usedEarlierEra;
  bool holds;
  bool missesLease;
  bool hasReadPolicy;
  bool mustKnow;         /* not the app's own: the guarantees say that it waits out the latest loss */
}

Data live, saved;
App app[APPS];
byte restarts, evictions;
byte uptime = GRACE;
byte ledgerAge = GRACE;
bool mayEvict, hasEvicted;
byte exposed;            /* until no lease that the server lacks is trusted */

hidden byte i, since;

#define OWN_ROLL (live.hasRoll && live.server == IDENTITY)
#define IS_OPEN  (live.age >= (live.isBrief -> SHORTEST : GRACE))
/* A script that finds a new ledger grants nothing. */
#define MAY_GRANT(a) (app[a].isChecked && OWN_ROLL && live.hasOwnLedger && IS_OPEN)

inline copy(to, from) {
  to.hasRoll = from.hasRoll; to.server = from.server; to.age = from.age;
  to.isBrief = from.isBrief; to.mayEvict = from.mayEvict; to.hasOwnLedger = from.hasOwnLedger;
  for (i : 0 .. APPS - 1) { to.hasLastBeat[i] = from.hasLastBeat[i]; to.hasLease[i] = from.hasLease[i] }
  i = 0
}

/* The latest time that any sign gives counts. */
inline sign(isThere, ago) {
  if
  :: isThere -> since = MIN(since, ago)
  :: else
  fi
}

#define NO_SIGN 255

/* A sighting and its ruling are one step: the script takes a ruling only if nothing has changed. */
inline beat(a) {
  since = NO_SIGN;
#if !defined(WITHOUT_NEW_ERA)
  sign(!OWN_ROLL, uptime);
#endif
#if !defined(WITHOUT_UNDONE_BEAT)
  sign(app[a].hasBeaten && !live.hasLastBeat[a], 0);
#endif
#if !defined(WITHOUT_MISSING_LEASE)
  sign(app[a].missesLease, 0);
#endif
#if !defined(WITHOUT_NEW_LEDGER)
  sign(live.hasRoll && !live.hasOwnLedger, ledgerAge);
#endif
#if !defined(WITHOUT_UNNOTED_EVICTION)
  sign(OWN_ROLL && !live.mayEvict && app[a].hasReadPolicy && hasEvicted, 0);
#endif
#if !defined(WITHOUT_SHORT_GRACE)
  sign(OWN_ROLL && live.isBrief && !MAY_BE_BRIEF(a), live.age);
#endif
  if
  :: since != NO_SIGN ->
    live.age = (OWN_ROLL -> MIN(since, live.age) : since);
    live.isBrief = !live.hasRoll && !app[a].hasBeaten && !app[a].missesLease && MAY_BE_BRIEF(a)
  :: since == NO_SIGN && !OWN_ROLL -> live.age = GRACE; live.isBrief = false
  :: else
  fi;
  live.hasRoll = true; live.server = IDENTITY; live.hasOwnLedger = true;
  live.mayEvict = live.mayEvict || app[a].hasReadPolicy;
  live.hasLastBeat[a] = true; saved.hasLastBeat[a] = false;
  app[a].isChecked = true; app[a].hasBeaten = true; app[a].missesLease = false
}

inline grant(a) {
#if defined(GRANTS)
  bool nothing_is_granted_again = restarts == 0;
  assert(nothing_is_granted_again);
#endif
  bool loss_is_waited_out = exposed == 0 || !app[a].mustKnow;
  assert(loss_is_waited_out);
  app[a].holds = true; live.hasLease[a] = true; saved.hasLease[a] = false
}

inline restart() {
  restarts++; uptime = 0; exposed = GRACE; hasEvicted = false;
  for (i : 0 .. APPS - 1) {
    app[i].isChecked = false;
#if defined(HIDDEN)
    /* Behind the same identity, an old snapshot shows only to an app of which it lacks something. */
    app[i].mustKnow = (!live.hasRoll || app[i].hasBeaten && !live.hasLastBeat[i])
#else
    app[i].usedEarlierEra = app[i].usedEarlierEra || app[i].hasBeaten;
    app[i].hasBeaten = false;
    /* A test's first app takes an empty server for a new one. */
    app[i].mustKnow = live.hasRoll || !MAY_BE_BRIEF(i)
#endif
  }
  i = 0
}

inline evict() {
  evictions++; exposed = GRACE; hasEvicted = true;
  for (i : 0 .. APPS - 1) { live.hasLease[i] = false; app[i].mustKnow = live.mayEvict }
  i = 0
}

inline act(a) {
  if
  :: d_step { beat(a) }
  :: d_step { MAY_GRANT(a) -> grant(a) }
  /* A renewal finds its key gone. */
  :: d_step {
       app[a].holds && !live.hasLease[a] ->
       app[a].holds = false; app[a].missesLease = true; app[a].isChecked = false;
       app[a].mustKnow = app[a].mustKnow || evictions == 0
     }
  /* INFO shows that the server may evict. */
  :: d_step {
       mayEvict && !app[a].hasReadPolicy ->
       app[a].hasReadPolicy = true; app[a].isChecked = false;
       app[a].mustKnow = app[a].mustKnow || hasEvicted && !live.mayEvict && restarts == 0
     }
  fi
}

active proctype world() {
  Data empty_;
  do
  :: act(0)
  :: act(1)
  :: d_step { copy(saved, live) }
  :: d_step { restarts < RESTARTS -> copy(live, empty_); restart() }
  :: d_step { restarts < RESTARTS -> copy(live, saved); restart() }
  :: d_step { EVICTIONS > 0 && !mayEvict -> mayEvict = true }
  /* Once the roll says so, leases are in the ledger, and are lost only with it. */
  :: d_step { evictions < EVICTIONS && mayEvict && live.hasRoll && !live.mayEvict -> evict() }
  :: d_step {
       evictions < EVICTIONS && live.mayEvict -> evict();
       live.hasOwnLedger = false; ledgerAge = 0
     }
  :: d_step {
       exposed = ONE_LESS(exposed); uptime = OLDER(uptime); ledgerAge = OLDER(ledgerAge);
       live.age = OLDER(live.age); saved.age = OLDER(saved.age)
     }
  od
}
