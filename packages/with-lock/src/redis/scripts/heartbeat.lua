-- Keeps an app on its primary's member list, and tells it of the grace. model/members.pml has the
-- protocol.
--
-- The list is a hash with no expiry: a field for each app, and all else in the field \0head. It is
-- replicated and saved with the leases, so it shows when those are another server's, or old. This
-- script never decides whether data was lost. If anything is not as the app expects, it only
-- reports what it has found, and the app sends a second heartbeat with its resolution.
--
-- KEYS   the state and the lease backup if one slot has all keys, then the member list
-- reply  a HeartbeatReply or a Mismatch, as JSON

-- A Heartbeat. history/messages.ts describes it, and both replies.
local app = cjson.decode(ARGV[1])
local LIST = KEYS[FIRST]

--#include constants
--#include clock
-- The member list's times are milliseconds, since cjson keeps only 14 digits.
local ms = math.floor(now / 1000)

--#include digits
--#include backup-since
--#include publish
--#include sweep
--#include list-head
--#include list-entries
--#include list-grace
--#include grace-in-state

local head, stored = unpack(call('HMGET', LIST, '\0head', app.process))
local list, entry = head and readHead(head), readEntry(stored)
if entry and entry.ends <= ms then entry = nil end
local backupBegan = BACKUP and digits(backupSince(app.evictions)) or '0'

local last, resolution = app.last, app.resolution
local isAsExpected
if resolution then
  isAsExpected = resolution.listName == (list and list.name or '')
    and resolution.isComplete == (list and list.isComplete or false)
    and resolution.backupSince == backupBegan
else
  isAsExpected = last and list and entry
    and list.name == last.listName and list.seen >= last.seen and entry.ends >= last.ends
    and (backupBegan == '0' or backupBegan == list.backupSince) and (list.mayEvict or not app.mayEvict)
end
if not isAsExpected then
  local entryEnds = entry and entry.ends
  return cjson.encode({
    is = 'mismatch', now = ms, list = list or nil, entryEnds = entryEnds, backupSince = backupBegan,
  })
end

-- A full Redis refuses HSET, unless the script has run a write that needs no memory.
if resolution and resolution.newList then
  call('DEL', LIST)
  list, entry = beginList(resolution.newList, resolution.newName, list or { shape = app.shape }), nil
  list.backupSince = backupBegan
else
  call('HDEL', LIST, '\0head')
end
if app.hasReadInfo then list.mayEvict, list.mayTake = app.mayEvict, app.mayTake end
if list.shape ~= app.shape then list.shape, list.reshardedAt = app.shape, ms end

if app.leaves then call('HDEL', LIST, app.process) end
if app.leaves or ms >= (list.recountAt or 0) then
  recount(list)
  if BACKUP then sweep(BACKUP, '%d+') end
end
if not app.leaves then
  entry = entry or join(list, app)
  entry.ends = ms + app.grace
end

if not list.isComplete then
  learnFrom(list, app)
  if entry then checkIn(list, entry, app) end
  updateGrace(list, app.overlap)
end
if BACKUP then copyGraceToState(list) end

-- An app is acknowledged once no grace can end early without it. Either an acknowledged app
-- remembers a version that has it, or all apps that joined before it are gone.
local rememberedVersion = app.memory and app.memory.listName == list.name and app.memory.version or 0
if list.isComplete then
  if ms >= list.agreedAt then list.agreedGrace = list.longestGrace end
  if ms >= list.completeAt then
    list.acknowledgedVersion = math.max(list.acknowledgedVersion, list.oldest or 0)
  end
end
local isAcknowledged = not app.leaves and entry.joined <= list.acknowledgedVersion
if isAcknowledged then
  list.acknowledgedVersion = math.max(list.acknowledgedVersion, rememberedVersion)
  list.acknowledger = app.process
elseif list.isComplete and list.acknowledger ~= app.process then
  -- That app sends a heartbeat at once, so it learns of a new or departed app within milliseconds.
  publish(list.acknowledger, 'beat')
end

list.seen = math.max(list.seen, ms)
call('HSET', LIST, '\0head', headText(list))
if not app.leaves then call('HSET', LIST, app.process, entryText(entry)) end

local wholeGraceLeft = math.max(list.graceEnds - ms, 0)
return cjson.encode({
  is = 'reply', listName = list.name, now = ms, since = list.since,
  showsEarlierUse = list.showsEarlierUse, backupSince = backupBegan,
  reshardedAgo = ms - list.reshardedAt, mayTake = list.mayTake,
  graceLeft = list.isComplete and 0 or wholeGraceLeft, wholeGraceLeft = wholeGraceLeft,
  earliestEndIn = earliestEnd(list, app.overlap) - ms,
  isComplete = list.isComplete or false, version = list.version, count = list.count,
  longestGrace = list.longestGrace, joined = entry and entry.joined or 0,
  hasCheckedIn = entry and entry.hasCheckedIn or false, isAcknowledged = isAcknowledged,
  shouldAcknowledge = isAcknowledged and list.isComplete and list.acknowledgedVersion < list.version or false,
  goodFor = list.isComplete and math.min(app.grace, list.agreedGrace) or app.acknowledgedFor,
})
