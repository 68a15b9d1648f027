/*
 * One key, the calls that contend for it, and a Redis that restarts or is replaced.
 * README.md explains the protocol. checks.mjs sets these macros:
 *
 *   CALLS                 how many calls there are, each in a process of its own
 *   RESTARTS, PROMOTIONS  how many there may be, in any order (one promotion at most)
 *   SKIPS_GRACE           the last call skips the grace
 *   KEEPS_ITS_KEY         also checks that the primary refuses no holder that trusts its lease
 *   WITHOUT_<SAFEGUARD>   takes one safeguard out
 *
 * Time passes in ticks. A deadline is the number of ticks left, so a run may be of any length.
 */

#define OVERLAP   2
#define GRACE     3
#define SHORT_TTL 2
#define LONG_TTL  4

#define NOBODY 0
#define MIN(a, b)   ((a) < (b) -> (a) : (b))
#define ONE_LESS(a) ((a) > 0 -> (a) - 1 : 0)

mtype = { IDLE, ASKING, HOLDING, RELEASING, DONE, NONE, GRANT, RENEW, TAKE_BACK };

typedef Data {
  byte token;        /* whose the key is */
  byte expiry;
  byte highestFence; /* the clock at the last grant */
}

typedef Server {
  Data data;
  byte epoch;
  byte grace; /* until a call may ask for a grant */
}

typedef Request {
  mtype kind = NONE;
  bit server;
  byte epoch;  /* a restart breaks the connection that carries it */
  byte trust;  /* what would be left of the lease if it were confirmed now */
  byte confirmedAt;
  bool proven; /* the proof was fresh when it was sent */
}

typedef Call {
  mtype phase = IDLE;
  bit server;       /* the one that it is connected to */
  byte ttl;
  byte trust;       /* until it stops trusting its lease */
  byte epoch;       /* where the lease was last confirmed */
  byte confirmedAt; /* the clock then */
  Request request;
}

Call calls[CALLS];
Server servers[2];
Data saved;     /* a snapshot, or what the replica has received */
bit primary;
byte overlap;   /* until no proof for the replaced primary is fresh */
byte restarts;
byte clock;     /* only the order of events matters, so it moves only at a grant */
bool overtaken; /* a call that skipped the grace has got the key */

hidden byte other, each;
hidden byte one_holder, holder_keeps_its_key, overtaken_holder_is_told;

#define me    calls[id]
#define sent  calls[id].request
#define there servers[calls[id].request.server]
#define TOKEN (id + 1)
#define FAULTS_LEFT (RESTARTS - restarts + PROMOTIONS - primary)

/* The safeguards. Each is in the last branch of its #if. */

#if defined(WITHOUT_GRACE)
#define MAY_ASK true
#elif defined(WITHOUT_SHARED_AGE) || defined(SKIPS_GRACE)
/* The last call starts late, and takes the server that it finds for the only one there ever was. */
#define MAY_ASK (servers[me.server].grace == 0 || id == CALLS - 1)
#else
#define MAY_ASK (servers[me.server].grace == 0)
#endif

#if defined(WITHOUT_TRUST_LIMIT)
#define TRUST me.ttl
#else
#define TRUST MIN(me.ttl, GRACE)
#endif

#if defined(WITHOUT_TAKING_BACK)
#define MAY_TAKE_BACK false
#elif defined(WITHOUT_HIGHEST_FENCE)
#define MAY_TAKE_BACK true
#else
#define MAY_TAKE_BACK (there.data.highestFence < sent.confirmedAt)
#endif

#if defined(WITHOUT_OWNER_CHECK)
#define MAY_DELETE true
#else
#define MAY_DELETE (servers[me.server].data.token == TOKEN)
#endif

/* The worst case: each call has the freshest proof that there can be. */
#define PROVEN(server) (server == primary || overlap > 0)

#if defined(WITHOUT_PROOF)
#define COUNTS true
#elif defined(WITHOUT_PROOF_AT_REPLY)
#define COUNTS sent.proven
#else
#define COUNTS PROVEN(sent.server)
#endif

#if defined(WITHOUT_LONGER_GRACE)
#define GRACE_AFTER_PROMOTION GRACE
#else
#define GRACE_AFTER_PROMOTION (GRACE + OVERLAP)
#endif

#if defined(WITHOUT_LONGER_GRACE_AFTER_RESTART) || PROMOTIONS == 0
#define GRACE_AFTER_RESTART GRACE
#else
#define GRACE_AFTER_RESTART GRACE_AFTER_PROMOTION
#endif

#if defined(WITHOUT_TIME_TO_SPARE)
#define MAY_CARRY_OVER true
#else
/* The key expires later than the trust ends, by as much as its ttl exceeds the grace. */
#define MAY_CARRY_OVER (me.trust + me.ttl - TRUST >= overlap)
#endif

#if defined(WITHOUT_ONE_WAY)
#define MAY_MOVE (primary == 1)
#else
#define MAY_MOVE (me.server != primary)
#endif

/* What a call does. */

inline send(what) {
  sent.kind = what;
  sent.server = me.server;
  sent.epoch = servers[me.server].epoch;
  sent.trust = TRUST;
  sent.confirmedAt = (what == TAKE_BACK -> me.confirmedAt : 0);
#if defined(WITHOUT_PROOF_AT_REPLY)
  sent.proven = PROVEN(me.server)
#endif
}

inline forget_request() {
  sent.kind = NONE; sent.server = 0; sent.epoch = 0; sent.trust = 0; sent.confirmedAt = 0;
  sent.proven = false
}

/* This is final, but a request that is on its way may still arrive. */
inline stop_trusting() {
  me.phase = RELEASING; me.trust = 0; me.epoch = 0; me.confirmedAt = 0; sent.trust = 0
}

inline hold(now) {
  me.phase = HOLDING; me.trust = sent.trust; me.epoch = sent.epoch; me.confirmedAt = now;
#if !defined(SKIPS_GRACE)
  for (other : 0 .. CALLS - 1) {
    one_holder = other == id || calls[other].phase != HOLDING;
    assert(one_holder)
  }
#endif
}

inline release() {
  if
  :: MAY_DELETE -> servers[me.server].data.token = NOBODY; servers[me.server].data.expiry = 0
  :: else
  fi;
  me.phase = DONE; me.server = 0
}

/* What a server does with a request, and the call with the reply. */

inline confirm(now, gotReply) {
  there.data.token = TOKEN; there.data.expiry = me.ttl;
  if
  :: gotReply && COUNTS && sent.trust > 0 -> hold(now)
  :: else
  fi
}

inline serve(gotReply) {
  if
  :: sent.kind == GRANT && there.data.token == NOBODY ->
    clock = clock + 2; there.data.highestFence = clock;
#if defined(SKIPS_GRACE)
    overtaken = overtaken || there.grace > 0;
#endif
    confirm(clock, gotReply)
  :: sent.kind != GRANT && there.data.token == TOKEN || sent.kind == TAKE_BACK && MAY_TAKE_BACK ->
    overtaken_holder_is_told = !overtaken || sent.kind != TAKE_BACK;
    assert(overtaken_holder_is_told);
    confirm(clock + 1, gotReply)
  :: else ->
#if defined(KEEPS_ITS_KEY)
    holder_keeps_its_key = me.phase != HOLDING || sent.server != primary;
    assert(holder_keeps_its_key);
#endif
    if
    :: gotReply && me.phase == HOLDING -> stop_trusting()
    :: else
    fi
  fi;
  forget_request();
  if
  :: me.phase == ASKING -> stop_trusting()
  :: else
  fi
}

/* What happens to all of them. */

inline age(it) {
  it.expiry = ONE_LESS(it.expiry);
  it.token = (it.expiry > 0 -> it.token : NOBODY)
}

inline tick() {
  overlap = ONE_LESS(overlap);
  age(saved);
  for (each : 0 .. 1) {
    age(servers[each].data);
    servers[each].grace = ONE_LESS(servers[each].grace)
  }
  for (id : 0 .. CALLS - 1) {
    me.trust = ONE_LESS(me.trust);
    sent.trust = ONE_LESS(sent.trust);
    if
    :: me.phase == HOLDING && me.trust == 0 -> stop_trusting()
    :: else
    fi
  }
  id = 0
}

inline copy(to, from) { to.token = from.token; to.expiry = from.expiry; to.highestFence = from.highestFence }
inline wipe(it) { it.token = NOBODY; it.expiry = 0; it.highestFence = 0 }

inline begin_epoch(which, length) {
  servers[which].epoch = restarts + primary;
  servers[which].grace = length;
  if
  :: copy(servers[which].data, saved)
  :: wipe(servers[which].data)
  fi;
  if
  :: FAULTS_LEFT == 0 -> wipe(saved)
  :: else
  fi
}

#define HAS_ARRIVED (sent.kind != NONE && sent.epoch == there.epoch)
#define MAY_RENEW (me.phase == HOLDING && sent.kind == NONE)
#define SAME_EPOCH (me.epoch == servers[me.server].epoch)

/* Any step that is possible may come next, so each may be as late as you like, or never come. */
active [CALLS] proctype call() {
  byte id = _pid;
  do
  /* The calls are alike, so it is enough to start them in one order. */
  :: atomic { me.phase == IDLE && (id == 0 || calls[id - 1].phase != IDLE) && MAY_ASK ->
       if
       :: me.ttl = SHORT_TTL
       :: me.ttl = LONG_TTL
       fi;
       me.phase = ASKING; send(GRANT) }
  :: d_step { MAY_RENEW && SAME_EPOCH -> send(RENEW) }
  :: d_step { MAY_RENEW && !SAME_EPOCH && (me.server != primary || MAY_CARRY_OVER) ->
       send(TAKE_BACK) }
  :: d_step { me.phase == HOLDING -> stop_trusting() }
  :: d_step { me.phase == RELEASING -> release() }
  :: d_step { me.phase != DONE && MAY_MOVE -> me.server = 1 - me.server }
  :: d_step { HAS_ARRIVED -> serve(true) }
  /* The reply is lost, or the request is. */
  :: d_step { HAS_ARRIVED -> serve(false) }
  :: d_step { sent.kind != NONE && me.phase == HOLDING -> forget_request() }
  od
}

active proctype world() {
  byte id;
  do
  :: d_step { tick() }
  :: d_step { FAULTS_LEFT > 0 -> copy(saved, servers[primary].data) }
  :: atomic { restarts < RESTARTS -> restarts++;
       if
       :: begin_epoch(0, GRACE_AFTER_RESTART)
       :: primary == 1 -> begin_epoch(1, GRACE_AFTER_RESTART)
       fi }
  :: atomic { primary < PROMOTIONS ->
       primary = 1; overlap = OVERLAP; begin_epoch(1, GRACE_AFTER_PROMOTION) }
  od
}
