/*
 * The roll of apps, and the grace that ends once all of them have checked in.
 * README.md explains the protocol. checks.mjs sets these macros:
 *
 *   APPS                  how many apps there are
 *   JOINS                 how many times, in all, an app may join a roll that is open
 *   RESTARTS, PROMOTIONS  how many there may be, in any order (one promotion at most)
 *   MIXED                 the first app's restartGrace is longer than the others'
 *   ENDS_EARLY            asserts that no grace ends early, to show that one does
 *   WITHOUT_<SAFEGUARD>   takes one safeguard out
 *
 * Time passes in ticks. A deadline is the number of ticks left, so a run may be of any length.
 */

#define SHORTEST 1
#define DEFAULT  3
#define OVERLAP  PROMOTIONS
#if defined(MIXED)
#define GRACE_OF(app) ((app) == 0 -> DEFAULT : 2)
#else
#define GRACE_OF(app) DEFAULT
#endif

#define MIN(a, b)   ((a) < (b) -> (a) : (b))
#define MAX(a, b)   ((a) > (b) -> (a) : (b))
#define ONE_LESS(a) ((a) > 0 -> (a) - 1 : 0)

/* What a beat's reply said of a roll that was open. */
typedef Memory {
  byte life;     /* until it is too old, and forgotten */
  byte era;
  byte version;
  byte count;
  byte longest;  /* the longest restartGrace on the roll */
}

typedef App {
  bit server;    /* the one that it is connected to */
  byte exposed;  /* until it stops trusting a lease that the primary may lack */
  byte known;    /* until an early end could pass it over */
  byte knownFor; /* what that was at the last beat */
  byte knownEra;
  Memory memory;
}

typedef Entry {
  byte life;
  byte joined;   /* the version that first had it, or 0 for an app that came known */
  bool checkedIn;
}

typedef Server {
  byte era;
  bool inGrace;
  byte age;      /* of the grace */
  byte version;
  byte vouched;  /* the latest version that a known app has echoed */
  byte agreed;   /* the longest restartGrace that every memory has */
  byte agreedIn; /* until that is the longest on the roll */
  byte told;     /* the least `longest` that an app remembers of an earlier roll */
  byte wholeIn;  /* until the whole grace would have ended */
  Memory former; /* the newest that was checked in with, and the life of the oldest */
  byte tally;
  Entry entries[APPS];
}

App apps[APPS];
Server servers[PROMOTIONS + 1];
bit primary;
byte overlap;    /* until no proof for the replaced primary is fresh */
byte restarts;
byte joins;

hidden byte each, which, listed, longestListed, oldest, length, goodFor;
hidden byte nobody_is_passed_over, no_grace_ends_early;

#define me    apps[id]
#define there servers[apps[id].server]
#define mine  servers[apps[id].server].entries[id]
#define IS_OPEN (!there.inGrace)
#define PROVEN (me.server == primary || overlap > 0)

/* The safeguards. Each is in the last branch of its #if. */

#if defined(WITHOUT_SHORT_TRUST)
#define TRUST GRACE_OF(id)
#else
#define TRUST (me.knownEra == there.era -> MAX(me.known, SHORTEST) : SHORTEST)
#endif

#if defined(WITHOUT_SHORTEST_GRACE)
#define EARLIEST_END 0
#elif defined(WITHOUT_OVERLAP)
#define EARLIEST_END SHORTEST
#else
#define EARLIEST_END (SHORTEST + OVERLAP)
#endif

#if defined(WITHOUT_ECHO)
#define ECHO there.version
#else
#define ECHO (me.memory.era == there.era -> me.memory.version : 0)
#endif

#if defined(WITHOUT_KNOWN_VOUCHER)
#define MAY_VOUCH true
#else
#define MAY_VOUCH (mine.joined <= there.vouched)
#endif

#if defined(WITHOUT_AGE_LIMIT)
#define AGED(life) (life)
#else
#define AGED(life) ONE_LESS(life)
#endif

#if defined(WITHOUT_TAKING_BACK_FIRST)
#define MAY_CHECK_IN true
#else
#define MAY_CHECK_IN (me.exposed == 0)
#endif

#if defined(WITHOUT_NEWEST_VERSION)
#define IS_NEWER false
#else
#define IS_NEWER (me.memory.version > there.former.version)
#endif

#if defined(WITHOUT_OPEN_ROLL)
#define MAY_REMEMBER true
#else
#define MAY_REMEMBER IS_OPEN
#endif

#if defined(WITHOUT_PROVEN_BEAT)
#define BEAT_COUNTS true
#else
#define BEAT_COUNTS PROVEN
#endif

#if defined(WITHOUT_DEFAULT_GRACE)
#define UNTOLD 0
#else
#define UNTOLD DEFAULT
#endif

#if defined(WITHOUT_AGREED_GRACE)
#define GOOD_FOR GRACE_OF(id)
#else
#define GOOD_FOR MIN(GRACE_OF(id), there.agreed)
#endif

inline forget(it) { it.life = 0; it.era = 0; it.version = 0; it.count = 0; it.longest = 0 }
inline strike(it) { it.life = 0; it.joined = 0; it.checkedIn = false }

inline check() {
  for (each : 0 .. APPS - 1) {
    nobody_is_passed_over = servers[primary].inGrace || apps[each].exposed == 0;
    assert(nobody_is_passed_over)
  }
  skip
}

/* What a server does with a beat. */

inline survey(it) {
  listed = 0; longestListed = 0; oldest = 255;
  for (each : 0 .. APPS - 1) {
    if
    :: it.entries[each].life > 0 ->
      listed++;
      longestListed = MAX(longestListed, GRACE_OF(each));
      oldest = MIN(oldest, it.entries[each].joined)
    :: else
    fi
  }
}

inline join() {
  survey(there);
  if
  :: IS_OPEN ->
    joins++; there.version++; mine.joined = there.version;
    there.agreedIn = (GRACE_OF(id) > longestListed -> MIN(there.agreed, longestListed) : there.agreedIn)
  :: else -> mine.joined = (me.known > OVERLAP -> 0 : 1)
  fi
}

inline check_in() {
  if
  :: there.tally == 0 -> there.former.era = me.memory.era; there.former.life = me.memory.life
  :: else
  fi;
  if
  :: there.former.era == me.memory.era ->
    if
    :: there.tally == 0 || IS_NEWER ->
      there.former.version = me.memory.version; there.former.count = me.memory.count
    :: else
    fi;
    there.former.life = MIN(there.former.life, me.memory.life);
    there.tally++; mine.checkedIn = true
  :: else
  fi
}

inline end_grace() {
  there.inGrace = false; there.age = 0; there.told = 0; there.tally = 0; forget(there.former);
  for (each : 0 .. APPS - 1) { there.entries[each].checkedIn = false }
}

inline muster() {
  if
  :: me.memory.life > 0 && (there.told == 0 || me.memory.longest < there.told) ->
    there.told = me.memory.longest
  :: else
  fi;
  if
  :: me.memory.life > 0 && !mine.checkedIn && MAY_CHECK_IN -> check_in()
  :: else
  fi;
  length = MAX((there.told > 0 -> there.told : UNTOLD), longestListed) + OVERLAP;
  if
  :: there.age >= length -> there.vouched = there.version; end_grace()
  :: there.age < length && there.age >= EARLIEST_END && there.former.life > 0 &&
     there.tally >= there.former.count ->
#if defined(ENDS_EARLY)
    no_grace_ends_early = there.former.count < APPS;
    assert(no_grace_ends_early);
#endif
    there.wholeIn = length - there.age; there.agreed = there.told; there.agreedIn = there.told;
    end_grace()
  :: else
  fi
}

inline beat(heard) {
  if
  :: mine.life == 0 -> join()
  :: else
  fi;
  mine.life = GRACE_OF(id);
  survey(there);
  if
  :: there.inGrace -> muster()
  :: else
  fi;
  if
  :: IS_OPEN ->
    there.agreed = (there.agreedIn == 0 -> longestListed : MIN(there.agreed, longestListed));
    there.vouched = (there.wholeIn == 0 -> MAX(there.vouched, oldest) : there.vouched);
    there.vouched = (MAY_VOUCH -> MAX(there.vouched, ECHO) : there.vouched);
    goodFor = GOOD_FOR
  :: else -> goodFor = (MAY_REMEMBER -> GRACE_OF(id) : me.knownFor)
  fi;

  /* What the app does with the reply. */
  if
  :: heard && BEAT_COUNTS && MAY_REMEMBER ->
    me.memory.life = goodFor; me.memory.era = there.era; me.memory.version = there.version;
    me.memory.count = listed; me.memory.longest = longestListed
  :: else
  fi;
  if
  :: heard && BEAT_COUNTS && goodFor > 0 && mine.joined <= there.vouched ->
    me.known = goodFor; me.knownFor = goodFor; me.knownEra = there.era
  :: else
  fi;
  check()
}

inline leave() {
  strike(mine); there.version = (IS_OPEN -> there.version + 1 : there.version);
  forget(me.memory); me.known = 0; me.knownFor = 0; me.knownEra = 0
}

/* What happens to all of them. */

inline age_server(it) {
  for (each : 0 .. APPS - 1) {
    if
    :: it.entries[each].life == 1 ->
      strike(it.entries[each]); it.version = (!it.inGrace -> it.version + 1 : it.version)
    :: else -> it.entries[each].life = ONE_LESS(it.entries[each].life)
    fi
  }
  it.age = (!it.inGrace -> 0 : MIN(it.age + 1, DEFAULT + OVERLAP));
  it.agreedIn = ONE_LESS(it.agreedIn); it.wholeIn = ONE_LESS(it.wholeIn);
  it.former.life = AGED(it.former.life)
}

/* The worst case: each app has had a lease confirmed at the last moment that it could. */
inline expose(side) {
  for (id : 0 .. APPS - 1) {
    me.exposed = (me.server == side -> MAX(me.exposed, TRUST) : me.exposed)
  }
  id = 0
}

inline tick() {
  if :: overlap > 0 -> expose(0) :: else fi;
  overlap = ONE_LESS(overlap);
  for (which : 0 .. primary) { age_server(servers[which]) }
  for (id : 0 .. APPS - 1) {
    me.exposed = ONE_LESS(me.exposed); me.known = ONE_LESS(me.known);
    me.memory.life = AGED(me.memory.life);
    if :: me.known == 0 -> me.knownFor = 0; me.knownEra = 0 :: else fi;
    if :: me.memory.life == 0 -> forget(me.memory) :: else fi
  }
  id = 0
}

/* Whatever is stored belongs to another era, and is dropped. */
inline begin_era(it) {
  it.era = restarts + primary; it.inGrace = true; it.age = 0; it.version = 1; it.vouched = 0;
  it.agreed = 0; it.agreedIn = 0; it.told = 0; it.wholeIn = 0; it.tally = 0; forget(it.former);
  for (each : 0 .. APPS - 1) { strike(it.entries[each]) }
  skip
}

#define IS_OVER (restarts + primary == RESTARTS + PROMOTIONS && !servers[primary].inGrace)
#define MAY_BEAT (!IS_OVER && (mine.life > 0 || there.inGrace || joins < JOINS))

/* Any step that is possible may come next. An app that takes none is dead, frozen or cut off. */
active [APPS] proctype app() {
  byte id = _pid;
  do
  :: d_step { MAY_BEAT -> beat(true) }
  :: d_step { MAY_BEAT -> beat(false) }
  /* It takes its leases back, or releases them. */
  :: d_step { me.exposed > 0 && me.server == primary -> me.exposed = 0 }
  :: d_step { !IS_OVER && me.exposed == 0 && mine.life > 0 && IS_OPEN -> leave() }
  :: d_step { me.server != primary ->
       me.exposed = (overlap > 0 -> MAX(me.exposed, TRUST) : me.exposed); me.server = primary }
  od
}

active proctype world() {
  byte id;
  do
  :: d_step { !IS_OVER -> tick() }
  :: d_step { restarts < RESTARTS -> expose(primary); restarts++; begin_era(servers[primary]) }
#if PROMOTIONS > 0
  :: d_step { primary == 0 -> primary = 1; overlap = OVERLAP + 1; begin_era(servers[1]) }
#endif
  od
}
