-- Keeps an app on its primary's roll, and tells it of the grace. model/roll.pml has the protocol.
--
-- The roll is a hash with no expiry: a field for each app, and all else as JSON in the field \0head.
-- It is replicated and saved with the leases, and so tells when those are not this server's own.
-- This script judges no loss. If anything is not as the app expects, it only says what it has found.
--
-- KEYS   the state and the ledger if one slot has all keys, then the roll
-- reply  a BeatReply or a Sighting, as JSON

-- A Beat. src/redis/loss/messages.ts describes all three.
local app = cjson.decode(ARGV[1])
local ROLL = KEYS[FIRST]

--#include constants
--#include clock
-- The roll's times are milliseconds, since cjson keeps only 14 digits.
local ms = math.floor(now / 1000)

--#include digits
--#include ledger-since
--#include tell
--#include sweep
--#include roll-entries
--#include roll-grace
--#include mark-grace

local head, stored = unpack(call('HMGET', ROLL, '\0head', app.process))
local roll, entry = head and cjson.decode(head), readEntry(stored)
if entry and entry.ends <= ms then entry = nil end
local ledger = LEDGER and digits(ledgerSince(app.evictions)) or '0'

local last, ruling = app.last, app.ruling
local isAsExpected
if ruling then
  isAsExpected = ruling.roll == (roll and roll.name or '') and ruling.isOpen == (roll and roll.isOpen or false)
    and ruling.ledger == ledger
else
  isAsExpected = last and roll and entry
    and roll.name == last.roll and roll.seen >= last.seen and entry.ends >= last.ends
    and (ledger == '0' or ledger == roll.ledger) and (roll.mayEvict or not app.mayEvict)
end
if not isAsExpected then
  local entryEnds = entry and entry.ends
  return cjson.encode({ is = 'sighting', now = ms, roll = roll or nil, entryEnds = entryEnds, ledger = ledger })
end

-- A full Redis refuses HSET, unless the script has run a write that needs no memory.
if ruling and ruling.newRoll then
  call('DEL', ROLL)
  roll, entry = begin(ruling.newRoll, ruling.newName, roll or { shape = app.shape }), nil
  roll.ledger = ledger
else
  call('HDEL', ROLL, '\0head')
end
if app.hasReadInfo then roll.mayEvict, roll.mayTake = app.mayEvict, app.mayTake end
if roll.shape ~= app.shape then roll.shape, roll.reshardedAt = app.shape, ms end

if app.leaves then call('HDEL', ROLL, app.process) end
if app.leaves or ms >= (roll.recountAt or 0) then
  recount(roll)
  if LEDGER then sweep(LEDGER, '%d+') end
end
if not app.leaves then
  entry = entry or join(roll, app)
  entry.ends = ms + app.grace
end

if not roll.isOpen then
  hear(roll, app)
  if entry then checkIn(roll, entry, app) end
  review(roll, app.overlap)
end
if LEDGER then markGrace(roll) end

-- An app is known once no grace can end early without it: a known app remembers a version that has
-- it, or all that were on the roll before it are gone.
local echo = app.memory and app.memory.roll == roll.name and app.memory.version or 0
if roll.isOpen then
  if ms >= roll.agreedAt then roll.agreed = roll.longest end
  if ms >= roll.wholeEnds then roll.vouched = math.max(roll.vouched, roll.oldest or 0) end
end
local isKnown = not app.leaves and entry.joined <= roll.vouched
if isKnown then
  roll.vouched, roll.voucher = math.max(roll.vouched, echo), app.process
elseif roll.isOpen and roll.voucher ~= app.process then
  -- That app beats at once, so a newcomer is known, and a leaver forgotten, within milliseconds.
  tell(roll.voucher, 'beat')
end

roll.seen = math.max(roll.seen, ms)
call('HSET', ROLL, '\0head', cjson.encode(roll))
if not app.leaves then call('HSET', ROLL, app.process, entryText(entry)) end

local wholeGraceLeft = math.max(roll.graceEnds - ms, 0)
return cjson.encode({
  is = 'reply', roll = roll.name, now = ms, since = roll.since, isLoss = roll.isLoss, ledger = ledger,
  reshardedAgo = ms - roll.reshardedAt, mayTake = roll.mayTake,
  graceLeft = roll.isOpen and 0 or wholeGraceLeft, wholeGraceLeft = wholeGraceLeft,
  earliestEndIn = earliestEnd(roll, app.overlap) - ms,
  isOpen = roll.isOpen or false, version = roll.version, count = roll.count, longest = roll.longest,
  joined = entry and entry.joined or 0, hasCheckedIn = entry and entry.hasCheckedIn or false, isKnown = isKnown,
  wantsEcho = isKnown and roll.isOpen and roll.vouched < roll.version or false,
  goodFor = roll.isOpen and math.min(app.grace, roll.agreed) or app.knownFor,
})
