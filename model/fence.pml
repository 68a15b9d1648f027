/*
 * One key's row in PostgreSQL, and holders that go on using it however stale they are.
 * README.md explains the protocol. checks.mjs sets these macros:
 *
 *   HOLDERS              how many there are. A holder's number is its fence and its token
 *   SECOND               the holder that has a second connection, if any
 *   CLAIMS               how often each may write its row
 *   LOSSES               how often rows may go: by the sweep, a deletion or a crash
 *   SIDE_WRITES          also checks that no side connection commits a write, which must fail
 *   WITHOUT_<SAFEGUARD>  takes one safeguard out
 *
 * Each lock that the function takes is a step here, and so is the arrival of its reply.
 */

#if SECOND
#define ALL     (HOLDERS + 1)
#else
#define ALL     HOLDERS
#endif
#define NOBODY  0
#define OF(c)   ((c) < HOLDERS -> (c) + 1 : SECOND)
#define BIT(n)  (1 << (n))
#define MASK(h) (BIT((h) - 1) | (((h) == SECOND) << HOLDERS))

/* Where a connection is. From LOCKED_AS_SIDE to ENTERED, its transaction has a lock. */
mtype = { IDLE, SENT, SENT_AS_SIDE, LOCKED_AS_SIDE, HAS_ROW, ENTERED, REPLYING };
mtype = { NONE, CLAIM_ALONE, CLAIM_INSIDE, CHECK };

typedef Row {
  byte holder;
  byte stamp;       /* which of that holder's claims wrote it */
}

typedef Connection {
  mtype at = IDLE;
  mtype statement = NONE;
  byte stamp;       /* the one that a check expects, or that a claim gives */
  byte openClaim;   /* the stamp of the holder's uncommitted claim, if this may be a side connection */
  bool isAnswered;
  bool mayWrite;
  bool hasSideRow;  /* not yet committed */
}

/* What the driver knows of a holder. */
typedef RowClaim {
  byte stamp;
  byte openClaim;
  bool isCommitted;
  bool isInDoubt;
}

Row row;
Row pending;        /* the version that an open transaction has written */
byte writer = ALL;  /* that transaction's connection, or ALL */
byte sharers;       /* the connections that have locked the row FOR SHARE */
byte advisoryLocks;      /* the side connections that have the advisory lock */
byte sideRows;      /* by holder */
byte stamps[HOLDERS + 1];

Connection on[ALL];
RowClaim rowClaim[HOLDERS + 1];
byte granted = 1;   /* the holder that Redis names */
byte outdated;      /* the holders whose last confirmation is from before the table may have lost a row */
byte losses;
byte latest;        /* the latest holder with a committed statement */

#define IS_OPEN(c)      (on[c].at == LOCKED_AS_SIDE || on[c].at == HAS_ROW || on[c].at == ENTERED)
#define IN_PROGRESS(c)  (writer != ALL && pending.holder == OF(c) && pending.stamp == on[c].openClaim)
#define SEEN(c, field)  (writer == c -> pending.field : row.field)
/* A transaction reads and writes as soon as it may. */
#define HAS_READ(c)     (on[c].at == ENTERED && on[c].statement != CLAIM_ALONE)
#define HAS_WRITTEN(c)  (on[c].statement == CHECK || on[c].mayWrite)
#define IS_FREE(c)      (writer == ALL || writer == c)

inline end(c) {
  if
  :: writer == c -> writer = ALL; pending.holder = NOBODY; pending.stamp = 0
  :: else
  fi;
  sharers = sharers & ~BIT(c);
  advisoryLocks = advisoryLocks & ~BIT(c);
  on[c].openClaim = 0;
  on[c].mayWrite = false;
  on[c].hasSideRow = false
}

inline forget(c) {
  on[c].at = IDLE;
  on[c].statement = NONE;
  on[c].stamp = 0;
  on[c].isAnswered = false
}

inline rollBack(c) {
  end(c);
  forget(c)
}

inline commit(c) {
  /* A later holder's statement counts unless its transaction is rolled back. */
  no_stale_write = !HAS_WRITTEN(c) || latest <= OF(c);
  for (i : 0 .. ALL - 1) {
    no_stale_write = no_stale_write && !(HAS_WRITTEN(c) && HAS_READ(i) && OF(i) > OF(c))
  }
  assert(no_stale_write);
#ifdef SIDE_WRITES
  no_side_write = !(HAS_WRITTEN(c) && (advisoryLocks & BIT(c)) && writer != ALL);
  assert(no_side_write);
#endif
  if
  :: writer == c -> row.holder = pending.holder; row.stamp = pending.stamp
  :: else
  fi;
  sideRows = sideRows | (on[c].hasSideRow << OF(c));
  latest = (HAS_READ(c) && OF(c) > latest -> OF(c) : latest);
  end(c)
}

inline takeReply(c) {
  if
  :: on[c].stamp != 0 && on[c].stamp != rowClaim[OF(c)].stamp ->
#ifndef WITHOUT_LATE_CLAIM
    rowClaim[OF(c)].isInDoubt = rowClaim[OF(c)].isInDoubt || (outdated & BIT(OF(c))) != 0;
#endif
    rowClaim[OF(c)].stamp = on[c].stamp;
    rowClaim[OF(c)].openClaim = (on[c].statement == CLAIM_INSIDE && OF(c) == SECOND -> on[c].stamp : 0)
  :: else
  fi
}

inline send(c, kind) {
  on[c].at = (rowClaim[OF(c)].openClaim != 0 -> SENT_AS_SIDE : SENT);
  on[c].statement = kind;
  on[c].stamp = (kind == CHECK -> rowClaim[OF(c)].stamp : 0);
  on[c].openClaim = rowClaim[OF(c)].openClaim
}

#define IS_TRUSTED(c) (rowClaim[OF(c)].stamp != 0 && !rowClaim[OF(c)].isInDoubt)

#ifdef WITHOUT_STATUS
#define STILL_IN_PROGRESS(c) true
#else
#define STILL_IN_PROGRESS(c) IN_PROGRESS(c)
#endif

#ifdef WITHOUT_STAMP
#define IS_EXPECTED(c) true
#else
#define IS_EXPECTED(c) (SEEN(c, stamp) == on[c].stamp)
#endif

#ifdef WITHOUT_ORDER
#define IS_OVERTAKEN(c) false
#else
#define IS_OVERTAKEN(c) (SEEN(c, holder) > OF(c))
#endif

#ifdef WITHOUT_ADVISORY_LOCK
#define OTHERS_SIDES(c) 0
#else
#define OTHERS_SIDES(c) (advisoryLocks & ~MASK(OF(c)))
#endif

hidden byte i;
hidden byte no_stale_write;
hidden byte no_side_write;

active [ALL] proctype connection() {
#define c _pid
  do
  /* The driver. */
  :: d_step { on[c].at == IDLE && OF(c) <= granted -> send(c, CLAIM_ALONE) }
  :: d_step { on[c].at == IDLE && OF(c) <= granted -> send(c, CLAIM_INSIDE) }
  :: d_step { on[c].at == IDLE && IS_TRUSTED(c) -> send(c, CHECK) }
  :: d_step {
      /* A read by itself. */
#ifdef WITHOUT_CLAIM_FIRST
      on[c].at == IDLE && OF(c) <= granted ->
#else
      on[c].at == IDLE && rowClaim[OF(c)].isCommitted ->
#endif
      latest = (OF(c) > latest -> OF(c) : latest)
    }
  :: d_step { on[c].at == REPLYING -> takeReply(c); rowClaim[OF(c)].isCommitted = true; forget(c) }
  :: d_step { on[c].at == REPLYING -> forget(c) }
  :: d_step {
      on[c].at == ENTERED && on[c].statement == CLAIM_INSIDE && !on[c].isAnswered ->
      takeReply(c);
      on[c].stamp = 0;
      on[c].isAnswered = true
    }
  :: d_step { on[c].at == ENTERED && on[c].isAnswered && IS_TRUSTED(c) -> on[c].mayWrite = true }

  /* The function. A statement may be on its way for any time. */
  :: d_step { on[c].at == SENT_AS_SIDE && !IN_PROGRESS(c) -> on[c].openClaim = 0; on[c].at = SENT }
  :: d_step { on[c].at == SENT_AS_SIDE -> advisoryLocks = advisoryLocks | BIT(c); on[c].at = LOCKED_AS_SIDE }
  :: d_step {
      on[c].at == LOCKED_AS_SIDE ->
      if
      :: STILL_IN_PROGRESS(c) ->
#ifndef WITHOUT_SIDE_ROW
        on[c].hasSideRow = true;
#endif
        on[c].stamp = 0;
        on[c].at = ENTERED
      :: else -> advisoryLocks = advisoryLocks & ~BIT(c); on[c].at = SENT
      fi;
      on[c].openClaim = 0
    }
  :: d_step {
      on[c].at == SENT && IS_FREE(c) && SEEN(c, holder) == OF(c) && (on[c].statement != CHECK || IS_EXPECTED(c)) ->
#ifndef WITHOUT_SHARE_LOCK
      sharers = sharers | BIT(c);
#endif
      on[c].stamp = (on[c].statement == CHECK -> 0 : SEEN(c, stamp));
      on[c].at = HAS_ROW
    }
  :: d_step {
      on[c].at == SENT && on[c].statement != CHECK && writer == ALL && sharers == 0 &&
      row.holder != OF(c) && !IS_OVERTAKEN(c) && stamps[OF(c)] < CLAIMS ->
      stamps[OF(c)]++;
      writer = c;
      pending.holder = OF(c);
      pending.stamp = stamps[OF(c)];
      on[c].stamp = pending.stamp;
      on[c].at = HAS_ROW
    }
  :: d_step {
      on[c].at == HAS_ROW && !OTHERS_SIDES(c) && (on[c].statement == CLAIM_ALONE || (sideRows >> (OF(c) + 1)) == 0) ->
      on[c].at = ENTERED
    }

  /* The rest of the transaction. A refusal, a wait that runs out and a killed connection are all a rollback. */
  :: d_step { on[c].at == ENTERED && on[c].statement == CLAIM_ALONE -> commit(c); on[c].at = REPLYING }
  :: d_step { on[c].at == ENTERED && on[c].statement != CLAIM_ALONE -> commit(c); forget(c) }
  :: d_step { IS_OPEN(c) -> rollBack(c) }
  od
#undef c
}

active proctype world() {
  byte h;
  do
  :: d_step { granted < HOLDERS -> granted++ }
  /* Redis confirms only the holder that it names. */
  :: d_step { rowClaim[granted].isInDoubt || (outdated & BIT(granted)) -> rowClaim[granted].isInDoubt = false; outdated = outdated & ~BIT(granted) }

  /* The sweep takes only a row that is a minute old, and earlier holders were last confirmed before it was written. */
  :: d_step {
      losses < LOSSES && row.holder != NOBODY && writer == ALL && sharers == 0 ->
      losses++;
      outdated = outdated | (BIT(row.holder) - 1);
      row.holder = NOBODY;
      row.stamp = 0
    }
  :: atomic {
      losses < LOSSES && sideRows != 0 ->
      select (h : 1 .. HOLDERS);
      if
#ifdef WITHOUT_SIDE_ROW_LAST
      :: (sideRows & BIT(h)) ->
#else
      :: (sideRows & BIT(h)) && (row.holder == NOBODY || row.holder >= h) ->
#endif
        losses++;
        outdated = outdated | (BIT(h) - 1);
        sideRows = sideRows & ~BIT(h)
      :: else
      fi;
      h = 0
    }
  /* A row is deleted before its time, as release 0.3 does with its own. */
  :: d_step {
      losses < LOSSES && row.holder != NOBODY && writer == ALL && sharers == 0 ->
      losses++;
#ifndef WITHOUT_TRIGGER
      outdated = BIT(granted + 1) - 1;
#endif
      row.holder = NOBODY;
      row.stamp = 0
    }
  /* A crash or a failover. */
  :: d_step {
      losses < LOSSES ->
      losses++;
      for (h : 0 .. ALL - 1) {
        if
        :: IS_OPEN(h) -> rollBack(h)
        :: else
        fi
      }
      h = 0;
#ifndef WITHOUT_VISIBLE_CRASH
      outdated = BIT(granted + 1) - 1;
#endif
      row.holder = NOBODY;
      row.stamp = 0;
      sideRows = 0
    }
  od
}
