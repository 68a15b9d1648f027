/*
 * The member list, and the grace that ends once all of them have checked in.
 * README.md explains the protocol. checks.mjs sets these macros:
 *
 *   APPS                  how many apps there are
 *   JOINS                 how many times, in all, an app may join a list that is complete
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

/* What a heartbeat's reply said of a list that was complete. */
typedef Memory {
  byte life;         /* until it is too old, and forgotten */
  byte epoch;
  byte version;
  byte count;
  byte longestGrace; /* the longest restartGrace on the list */
}

typedef App {
  bit server;           /* the one that it is connected to */
  byte exposed;         /* until it stops trusting a lease that the primary may lack */
  byte acknowledged;    /* for how long no grace can end early without it */
  byte acknowledgedFor; /* what that was at the last heartbeat */
  byte acknowledgedEpoch;
  Memory memory;
}

typedef Entry {
  byte life;
  byte joined; /* the version that first had it, or 0 for an app that came acknowledged */
  bool checkedIn;
}

typedef Server {
  byte epoch;
  bool inGrace;
  byte age;                 /* of the grace */
  byte version;
  byte acknowledgedVersion; /* the latest version that an acknowledged app remembers */
  byte agreedGrace;         /* the longest restartGrace that every app remembers */
  byte agreedIn;            /* until that may rise to the longest on the list */
  byte rememberedGrace;     /* the least `longestGrace` that an app remembers of an earlier list */
  byte completeIn;          /* until the whole grace would have ended */
  Memory former;            /* the newest memory in a check-in, with the life of the oldest */
  byte checkIns;
  Entry entries[APPS];
}

App apps[APPS];
Server servers[PROMOTIONS + 1];
bit primary;
byte overlap; /* until no proof for the replaced primary is fresh */
byte restarts;
byte joins;

hidden byte each, which, listed, longestListed, oldest, length, goodFor;
hidden byte nobody_is_passed_over, no_grace_ends_early;

#define me    apps[id]
#define there servers[apps[id].server]
#define mine  servers[apps[id].server].entries[id]
#define IS_COMPLETE (!there.inGrace)
#define PROVEN (me.server == primary || overlap > 0)

/* The safeguards. Each is in the last branch of its #if. */

#if defined(WITHOUT_SHORT_TRUST)
#define TRUST GRACE_OF(id)
#else
#define TRUST (me.acknowledgedEpoch == there.epoch -> MAX(me.acknowledged, SHORTEST) : SHORTEST)
#endif

#if defined(WITHOUT_SHORTEST_GRACE)
#define EARLIEST_END 0
#elif defined(WITHOUT_OVERLAP)
#define EARLIEST_END SHORTEST
#else
#define EARLIEST_END (SHORTEST + OVERLAP)
#endif

#if defined(WITHOUT_ACKNOWLEDGEMENT)
#define REMEMBERED_VERSION there.version
#else
#define REMEMBERED_VERSION (me.memory.epoch == there.epoch -> me.memory.version : 0)
#endif

#if defined(WITHOUT_ACKNOWLEDGED_FIRST)
#define MAY_ACKNOWLEDGE true
#else
#define MAY_ACKNOWLEDGE (mine.joined <= there.acknowledgedVersion)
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

#if defined(WITHOUT_COMPLETE_LIST)
#define MAY_REMEMBER true
#else
#define MAY_REMEMBER IS_COMPLETE
#endif

#if defined(WITHOUT_PROVEN_HEARTBEAT)
#define HEARTBEAT_COUNTS true
#else
#define HEARTBEAT_COUNTS PROVEN
#endif

#if defined(WITHOUT_DEFAULT_GRACE)
#define GRACE_IF_NO_MEMORY 0
#else
#define GRACE_IF_NO_MEMORY DEFAULT
#endif

#if defined(WITHOUT_AGREED_GRACE)
#define GOOD_FOR GRACE_OF(id)
#else
#define GOOD_FOR MIN(GRACE_OF(id), there.agreedGrace)
#endif

inline forget(it) { it.life = 0; it.epoch = 0; it.version = 0; it.count = 0; it.longestGrace = 0 }
inline clear_entry(it) { it.life = 0; it.joined = 0; it.checkedIn = false }

inline check() {
  for (each : 0 .. APPS - 1) {
    nobody_is_passed_over = servers[primary].inGrace || apps[each].exposed == 0;
    assert(nobody_is_passed_over)
  }
  skip
}

/* What a server does with a heartbeat. */

inline count_entries(it) {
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
  count_entries(there);
  if
  :: IS_COMPLETE ->
    joins++; there.version++; mine.joined = there.version;
    there.agreedIn = (GRACE_OF(id) > longestListed -> MIN(there.agreedGrace, longestListed) : there.agreedIn)
  :: else -> mine.joined = (me.acknowledged > OVERLAP -> 0 : 1)
  fi
}

inline check_in() {
  if
  :: there.checkIns == 0 -> there.former.epoch = me.memory.epoch; there.former.life = me.memory.life
  :: else
  fi;
  if
  :: there.former.epoch == me.memory.epoch ->
    if
    :: there.checkIns == 0 || IS_NEWER ->
      there.former.version = me.memory.version; there.former.count = me.memory.count
    :: else
    fi;
    there.former.life = MIN(there.former.life, me.memory.life);
    there.checkIns++; mine.checkedIn = true
  :: else
  fi
}

inline end_grace() {
  there.inGrace = false; there.age = 0; there.rememberedGrace = 0; there.checkIns = 0; forget(there.former);
  for (each : 0 .. APPS - 1) { there.entries[each].checkedIn = false }
}

inline update_grace() {
  if
  :: me.memory.life > 0 && (there.rememberedGrace == 0 || me.memory.longestGrace < there.rememberedGrace) ->
    there.rememberedGrace = me.memory.longestGrace
  :: else
  fi;
  if
  :: me.memory.life > 0 && !mine.checkedIn && MAY_CHECK_IN -> check_in()
  :: else
  fi;
  length = MAX((there.rememberedGrace > 0 -> there.rememberedGrace : GRACE_IF_NO_MEMORY), longestListed) + OVERLAP;
  if
  :: there.age >= length -> there.acknowledgedVersion = there.version; end_grace()
  :: there.age < length && there.age >= EARLIEST_END && there.former.life > 0 &&
     there.checkIns >= there.former.count ->
#if defined(ENDS_EARLY)
    no_grace_ends_early = there.former.count < APPS;
    assert(no_grace_ends_early);
#endif
    there.completeIn = length - there.age; there.agreedGrace = there.rememberedGrace; there.agreedIn = there.rememberedGrace;
    end_grace()
  :: else
  fi
}

inline heartbeat(gotReply) {
  if
  :: mine.life == 0 -> join()
  :: else
  fi;
  mine.life = GRACE_OF(id);
  count_entries(there);
  if
  :: there.inGrace -> update_grace()
  :: else
  fi;
  if
  :: IS_COMPLETE ->
    there.agreedGrace = (there.agreedIn == 0 -> longestListed : MIN(there.agreedGrace, longestListed));
    there.acknowledgedVersion = (there.completeIn == 0 -> MAX(there.acknowledgedVersion, oldest) : there.acknowledgedVersion);
    there.acknowledgedVersion = (MAY_ACKNOWLEDGE -> MAX(there.acknowledgedVersion, REMEMBERED_VERSION) : there.acknowledgedVersion);
    goodFor = GOOD_FOR
  :: else -> goodFor = (MAY_REMEMBER -> GRACE_OF(id) : me.acknowledgedFor)
  fi;

  /* What the app does with the reply. */
  if
  :: gotReply && HEARTBEAT_COUNTS && MAY_REMEMBER ->
    me.memory.life = goodFor; me.memory.epoch = there.epoch; me.memory.version = there.version;
    me.memory.count = listed; me.memory.longestGrace = longestListed
  :: else
  fi;
  if
  :: gotReply && HEARTBEAT_COUNTS && goodFor > 0 && mine.joined <= there.acknowledgedVersion ->
    me.acknowledged = goodFor; me.acknowledgedFor = goodFor; me.acknowledgedEpoch = there.epoch
  :: else
  fi;
  check()
}

inline leave() {
  clear_entry(mine); there.version = (IS_COMPLETE -> there.version + 1 : there.version);
  forget(me.memory); me.acknowledged = 0; me.acknowledgedFor = 0; me.acknowledgedEpoch = 0
}

/* What happens to all of them. */

inline age_server(it) {
  for (each : 0 .. APPS - 1) {
    if
    :: it.entries[each].life == 1 ->
      clear_entry(it.entries[each]); it.version = (!it.inGrace -> it.version + 1 : it.version)
    :: else -> it.entries[each].life = ONE_LESS(it.entries[each].life)
    fi
  }
  it.age = (!it.inGrace -> 0 : MIN(it.age + 1, DEFAULT + OVERLAP));
  it.agreedIn = ONE_LESS(it.agreedIn); it.completeIn = ONE_LESS(it.completeIn);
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
    me.exposed = ONE_LESS(me.exposed); me.acknowledged = ONE_LESS(me.acknowledged);
    me.memory.life = AGED(me.memory.life);
    if :: me.acknowledged == 0 -> me.acknowledgedFor = 0; me.acknowledgedEpoch = 0 :: else fi;
    if :: me.memory.life == 0 -> forget(me.memory) :: else fi
  }
  id = 0
}

/* Whatever is stored belongs to another epoch, and is dropped. */
inline begin_epoch(it) {
  it.epoch = restarts + primary; it.inGrace = true; it.age = 0; it.version = 1; it.acknowledgedVersion = 0;
  it.agreedGrace = 0; it.agreedIn = 0; it.rememberedGrace = 0; it.completeIn = 0; it.checkIns = 0; forget(it.former);
  for (each : 0 .. APPS - 1) { clear_entry(it.entries[each]) }
  skip
}

#define IS_OVER (restarts + primary == RESTARTS + PROMOTIONS && !servers[primary].inGrace)
#define MAY_SEND (!IS_OVER && (mine.life > 0 || there.inGrace || joins < JOINS))

/* Any step that is possible may come next. An app that takes none is dead, frozen or cut off. */
active [APPS] proctype app() {
  byte id = _pid;
  do
  :: d_step { MAY_SEND -> heartbeat(true) }
  :: d_step { MAY_SEND -> heartbeat(false) }
  /* It takes its leases back, or releases them. */
  :: d_step { me.exposed > 0 && me.server == primary -> me.exposed = 0 }
  :: d_step { !IS_OVER && me.exposed == 0 && mine.life > 0 && IS_COMPLETE -> leave() }
  :: d_step { me.server != primary ->
       me.exposed = (overlap > 0 -> MAX(me.exposed, TRUST) : me.exposed); me.server = primary }
  od
}

active proctype world() {
  byte id;
  do
  :: d_step { !IS_OVER -> tick() }
  :: d_step { restarts < RESTARTS -> expose(primary); restarts++; begin_epoch(servers[primary]) }
#if PROMOTIONS > 0
  :: d_step { primary == 0 -> primary = 1; overlap = OVERLAP + 1; begin_epoch(servers[1]) }
#endif
  od
}
