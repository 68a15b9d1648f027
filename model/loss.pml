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
#define ALLOWS_TEST_GRACE(a) ((a) == 0 && !app[a].usedEarlierEpoch)
#else
#define ALLOWS_TEST_GRACE(a) false
#endif

/* What a server has, and a snapshot saves. */
typedef Data {
  bool hasList;
  byte server;       /* the identity that the list was begun on */
  byte age;          /* of the list's grace */
  bool hasTestGrace;
  bool mayEvict;     /* as the list has it */
  bool hasOwnBackup; /* the lease backup is the one that the list was begun with */
  bool hasLastHeartbeat[APPS];
  bool hasLease[APPS];
}

typedef App {
  bool isChecked;        /* a heartbeat has been answered since it connected, or last suspected a loss */
  bool hasSentHeartbeat; /* on a server of the present identity */
  bool usedEarlierEpoch;
  bool holds;
  bool missesLease;
  bool hasReadPolicy;
  bool mustKnow;         /* for the assertion only: the guarantees promise that this app notices the latest loss */
}

Data live, saved;
App app[APPS];
byte restarts, evictions;
byte uptime = GRACE;
byte backupAge = GRACE;
bool mayEvict, hasEvicted;
byte exposed; /* until no lease that the server lacks is trusted */

hidden byte i, since;

#define OWN_LIST (live.hasList && live.server == IDENTITY)
#define GRACE_IS_OVER  (live.age >= (live.hasTestGrace -> SHORTEST : GRACE))
/* A script that finds a new backup grants nothing. */
#define MAY_GRANT(a) (app[a].isChecked && OWN_LIST && live.hasOwnBackup && GRACE_IS_OVER)

inline copy(to, from) {
  to.hasList = from.hasList; to.server = from.server; to.age = from.age;
  to.hasTestGrace = from.hasTestGrace; to.mayEvict = from.mayEvict; to.hasOwnBackup = from.hasOwnBackup;
  for (i : 0 .. APPS - 1) { to.hasLastHeartbeat[i] = from.hasLastHeartbeat[i]; to.hasLease[i] = from.hasLease[i] }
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

/* A mismatch and its resolution are one step, since a resolution counts only if nothing has changed. */
inline heartbeat(a) {
  since = NO_SIGN;
#if !defined(WITHOUT_NEW_EPOCH)
  sign(!OWN_LIST, uptime);
#endif
#if !defined(WITHOUT_UNDONE_HEARTBEAT)
  sign(app[a].hasSentHeartbeat && !live.hasLastHeartbeat[a], 0);
#endif
#if !defined(WITHOUT_MISSING_LEASE)
  sign(app[a].missesLease, 0);
#endif
#if !defined(WITHOUT_EVICTED_BACKUP)
  sign(live.hasList && !live.hasOwnBackup, backupAge);
#endif
#if !defined(WITHOUT_EVICTION_BEFORE_BACKUP)
  sign(OWN_LIST && !live.mayEvict && app[a].hasReadPolicy && hasEvicted, 0);
#endif
#if !defined(WITHOUT_SHORT_GRACE)
  sign(OWN_LIST && live.hasTestGrace && !ALLOWS_TEST_GRACE(a), live.age);
#endif
  if
  :: since != NO_SIGN ->
    live.age = (OWN_LIST -> MIN(since, live.age) : since);
    live.hasTestGrace = !live.hasList && !app[a].hasSentHeartbeat && !app[a].missesLease && ALLOWS_TEST_GRACE(a)
  :: since == NO_SIGN && !OWN_LIST -> live.age = GRACE; live.hasTestGrace = false
  :: else
  fi;
  live.hasList = true; live.server = IDENTITY; live.hasOwnBackup = true;
  live.mayEvict = live.mayEvict || app[a].hasReadPolicy;
  live.hasLastHeartbeat[a] = true; saved.hasLastHeartbeat[a] = false;
  app[a].isChecked = true; app[a].hasSentHeartbeat = true; app[a].missesLease = false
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
    /* With the same identity, an app notices an old snapshot only if that lacks its last heartbeat. */
    app[i].mustKnow = (!live.hasList || app[i].hasSentHeartbeat && !live.hasLastHeartbeat[i])
#else
    app[i].usedEarlierEpoch = app[i].usedEarlierEpoch || app[i].hasSentHeartbeat;
    app[i].hasSentHeartbeat = false;
    /* A test's first app takes an empty server for a new one. */
    app[i].mustKnow = live.hasList || !ALLOWS_TEST_GRACE(i)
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
  :: d_step { heartbeat(a) }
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
  /* Once the list says so, leases are in the backup, and are lost only with it. */
  :: d_step { evictions < EVICTIONS && mayEvict && live.hasList && !live.mayEvict -> evict() }
  :: d_step {
       evictions < EVICTIONS && live.mayEvict -> evict();
       live.hasOwnBackup = false; backupAge = 0
     }
  :: d_step {
       exposed = ONE_LESS(exposed); uptime = OLDER(uptime); backupAge = OLDER(backupAge);
       live.age = OLDER(live.age); saved.age = OLDER(saved.age)
     }
  od
}
