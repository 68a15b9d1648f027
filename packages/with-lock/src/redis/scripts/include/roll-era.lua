-- Whether the stored roll is still the one of this server and its data, and the roll that follows it.

-- Whether the server lacks the last beat that it answered for this app.
local function hasGoneBack(roll, entry, last)
  if not last then return false end
  if not roll then return true end
  if roll.name ~= last.roll then return roll.began < last.seen end
  return roll.seen < last.seen or last.ends > ms and (not entry or entry.ends < last.ends)
end

-- Whether an app that comes late knows that the grace was too short.
local function prolongs(roll, app)
  if roll.isWaived or roll.endedEarly then return false end
  local needed = app.memory and app.memory.longest or 0
  if roll.isBrief and (app.seesLoss or not app.isLocal) then needed = math.max(DEFAULT_GRACE, app.grace) end
  return needed > 0 and roll.since + needed + app.overlap > ms
end

-- Gives a new roll, or nothing if the stored one stands. `ledger` is since when the ledger is whole.
local function successorOf(roll, entry, app, ledger)
  local isOurs = roll and roll.server == app.server
  local wentBack = (isOurs or not roll) and hasGoneBack(roll, entry, app.last)
  local isLate = isOurs and roll.isOpen and not entry
  local isProlonged = isLate and prolongs(roll, app)
  -- The apps of its roll may be counting on that one.
  local isFromOtherRoll = isLate and app.memory and app.memory.roll ~= roll.name and app.memory.roll ~= roll.former
  local beginsEvicting = isOurs and app.mayEvict and not roll.mayEvict
  local lostLedger = ledger ~= '0' and ledger ~= (roll and roll.ledger or app.ledger)

  local since, isLoss, isWaived
  if isOurs then
    since, isLoss, isWaived = roll.since, roll.isLoss, roll.isWaived or roll.isOpen and not isProlonged
  else
    since, isLoss, isWaived = ms - (roll and app.age or app.ageIfUnused), roll ~= false or app.findsTrace, app.wasOpen
  end
  if lostLedger then
    since, isWaived = math.max(since, math.floor(ledger / 1000)), false
    isLoss = isLoss or roll ~= false or app.last ~= nil or app.hasEvicted
  end
  -- Where INFO says which server this is, a missing roll shows only a flush.
  local isLostNow = wentBack and (roll or app.isUnsure) or beginsEvicting and app.hasEvicted
    or app.lostAgo and since + app.overlap < ms - app.lostAgo
  if isLostNow then since, isLoss, isWaived = ms, true, false end

  if isOurs and not (isLostNow or lostLedger or isProlonged or isFromOtherRoll or beginsEvicting) then return end
  return {
    name = app.newName, server = app.server, ledger = ledger, mayEvict = app.mayEvict,
    began = ms, seen = ms, since = since, isLoss = isLoss or false, isWaived = isWaived or false,
    isBrief = not isLoss and (not isOurs or roll.isBrief),
    followsApps = wentBack or isOurs and roll.count > 0,
    shape = roll and roll.shape or app.shape, reshardedAt = roll and roll.reshardedAt or 0,
    markedUntil = roll and roll.markedUntil or 0,
    version = 1, vouched = 0, count = 0, longest = 0, agreed = 0, agreedAt = 0, checkIns = 0,
  }
end
