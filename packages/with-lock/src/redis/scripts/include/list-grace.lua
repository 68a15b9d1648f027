-- A new member list waits for the apps of the former one to check in. It is complete once all of
-- them have, or once none of the missing ones can still trust a lease.

-- Makes a head from a NewList. Only what does not concern the apps is kept from the former head.
local function beginList(list, name, former)
  list.name, list.began, list.seen = name, ms, ms
  list.shape, list.reshardedAt = former.shape, former.reshardedAt or 0
  list.graceEndsInState = former.graceEndsInState or 0
  list.version, list.acknowledgedVersion, list.count, list.checkIns = 1, 0, 0, 0
  list.longestGrace, list.agreedGrace, list.agreedAt = 0, 0, 0
  return list
end

-- Adds what one app knows of the time before this list. `judge` sets the first two flags as well,
-- but only once, from what the list's first app has found. An app that comes later may know that
-- the server was used before. It makes no new list for that, so it corrects the flags here.
local function learnFrom(list, app)
  if app.hasUsedEarlierEpoch then list.showsEarlierUse = true end
  if not app.allowsTestGrace then list.hasTestGrace = false end
  if not app.memory then return end
  -- Each memory has every app that may hold a lease, so the shortest grace among them is enough.
  -- A longer one is that of an app that has left since.
  list.rememberedGrace = math.min(list.rememberedGrace or math.huge, app.memory.longestGrace)
  list.awaitsFormerApps = true
  list.former = list.former or app.memory.listName
end

-- The app has taken its leases back. The newest version that any app remembers says how many must come.
local function checkIn(list, entry, app)
  local memory = app.memory
  if entry.hasCheckedIn or not memory or not app.checkIn then return end
  if app.checkIn.listName ~= list.name or memory.listName ~= list.former then return end
  if memory.version > (list.formerVersion or 0) then
    list.formerVersion, list.formerCount = memory.version, memory.count
  end
  list.checkInsEnd = math.min(list.checkInsEnd or app.checkIn.ends, app.checkIn.ends)
  list.checkIns, entry.hasCheckedIn = list.checkIns + 1, true
end

-- No grace ends before this. An app that is not acknowledged yet trusts a lease for the shortest
-- grace, and a replaced primary may confirm one until the overlap has passed.
local function earliestEnd(list, overlap) return list.since + SHORTEST_GRACE + overlap end

-- Sets when the whole grace ends, and makes the list complete if its time has come.
local function updateGrace(list, overlap)
  local length = math.max(list.rememberedGrace or DEFAULT_GRACE, list.longestGrace) + overlap
  if list.hasNoGrace then
    list.graceEnds = 0
  elseif list.hasTestGrace then
    list.graceEnds = list.since + SHORTEST_GRACE
  else
    list.graceEnds = list.since + length
  end
  -- A list may be replaced with no loss of leases, as after a flush. Grants then go on while it
  -- still waits for the apps.
  list.completeAt = math.max(list.graceEnds, list.awaitsFormerApps and list.began + length or 0)

  local areAllIn = list.formerCount and list.checkIns >= list.formerCount and ms < list.checkInsEnd
  if ms >= list.completeAt then
    list.isComplete, list.acknowledgedVersion = true, list.version
  elseif areAllIn and ms >= earliestEnd(list, overlap) then
    list.isComplete, list.endedEarly = true, true
    list.agreedGrace, list.agreedAt = list.rememberedGrace, ms + list.rememberedGrace
  end
end
