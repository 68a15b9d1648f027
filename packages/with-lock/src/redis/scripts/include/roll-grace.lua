-- The start of a roll, in which the apps of the former one check in. It ends once all of them have, or
-- once none of those that are missing can trust a lease any more.

-- Makes a NewRoll whole. What does not concern the apps or the grace is carried over from the former one.
local function begin(roll, name, former)
  roll.name, roll.began, roll.seen = name, ms, ms
  roll.shape, roll.reshardedAt, roll.markedUntil = former.shape, former.reshardedAt or 0, former.markedUntil or 0
  roll.version, roll.vouched, roll.count, roll.longest, roll.agreed, roll.agreedAt, roll.checkIns = 1, 0, 0, 0, 0, 0, 0
  return roll
end

-- What an app knows of the time before.
local function hear(roll, app)
  if app.hasUsedEarlierEra then roll.isLoss = true end
  if not app.mayBeBrief then roll.isBrief = false end
  if not app.memory then return end
  -- Any one memory is enough, so the shortest counts. A longer one is of an app that has left since.
  roll.told, roll.followsApps = math.min(roll.told or math.huge, app.memory.longest), true
  roll.former = roll.former or app.memory.roll
end

-- The app has taken its leases back. The newest version that any app remembers says how many must come.
local function checkIn(roll, entry, app)
  local memory = app.memory
  if entry.hasCheckedIn or not memory or not app.checkIn then return end
  if app.checkIn.roll ~= roll.name or memory.roll ~= roll.former then return end
  if memory.version > (roll.formerVersion or 0) then
    roll.formerVersion, roll.formerCount = memory.version, memory.count
  end
  roll.checkInsEnd = math.min(roll.checkInsEnd or app.checkIn.ends, app.checkIn.ends)
  roll.checkIns, entry.hasCheckedIn = roll.checkIns + 1, true
end

-- An app that is not known yet may trust a lease for the shortest grace, and a replaced primary may
-- confirm one for the overlap.
local function earliestEnd(roll, overlap) return roll.since + SHORTEST_GRACE + overlap end

-- Sets when the whole grace ends, and opens the roll if its time has come.
local function review(roll, overlap)
  local length = math.max(roll.told or DEFAULT_GRACE, roll.longest) + overlap
  if roll.isWaived then
    roll.graceEnds = 0
  elseif roll.isBrief then
    roll.graceEnds = roll.since + SHORTEST_GRACE
  else
    roll.graceEnds = roll.since + length
  end
  -- A roll may be replaced with no loss of leases. Grants then go on while the apps check in.
  roll.wholeEnds = math.max(roll.graceEnds, roll.followsApps and roll.began + length or 0)

  local areAllIn = roll.formerCount and roll.checkIns >= roll.formerCount and ms < roll.checkInsEnd
  if ms >= roll.wholeEnds then
    roll.isOpen, roll.vouched = true, roll.version
  elseif areAllIn and ms >= earliestEnd(roll, overlap) then
    roll.isOpen, roll.endedEarly = true, true
    roll.agreed, roll.agreedAt = roll.told, ms + roll.told
  end
end
