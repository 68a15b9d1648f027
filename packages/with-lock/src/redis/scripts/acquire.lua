-- Grants the keys that are free and have nobody ahead, and queues the process for the others.
--
-- KEYS   the state, perhaps the lease backup, then lock keys
-- reply  the first fence, if every key was granted
--        { fence, count }, if several holders were asked for. They have one lease between them.
--        { fence, -count }, if they have joined the lease that was named
--        minus the milliseconds left, during a grace
--        else { fence, then for each busy key: its index from 0, recheck in, PTTL, 1 if reserved,
--               for how long its place lasts without being asked for again }
--#include constants
local token, duration, lowestFence = ARGV[1], ARGV[2], ARGV[3]
-- Optional. How many fences to reserve, and how long to keep a place in the queue, or 0 to take none.
local fences, placeLasts = ARGV[4] or USUAL_FENCES, ARGV[5] or SHORTEST_PLACE
-- Optional. The limit is 0 for readers, and "" if the key is not shared.
local limit, weight = ARGV[6] ~= '' and ARGV[6], ARGV[7]
-- How many holders, and the lease that they may join: see readHolders.
local wantedHolders = ARGV[8]
-- Optional, if the backup may be evicted. A new backup needs a grace, unless it is the one that
-- began at `safeBackupSince`, whose grace is over.
local grace, evictions, safeBackupSince = ARGV[9], ARGV[10], ARGV[11]

--#include state
-- How often a state that is in use gets a later expiry, and a sweep.
local UPKEEP_PERIOD = 15000

local state
if #KEYS == FIRST or call('HLEN', STATE) > 1 then
  state = call('HMGET', STATE, '\0fence', '\0grace', unpack(KEYS, FIRST))
else
  state = call('HMGET', STATE, '\0fence')
end
--#include clock
local graceEnds = state[2] and state[2] + 0 or 0
if grace then
  --#include backup-since
  local since = backupSince(evictions)
  if since ~= safeBackupSince + 0 then graceEnds = math.max(graceEnds, since + grace * 1000) end
end
if graceEnds > now then return -math.ceil((graceEnds - now) / 1000) end

local backedUp = BACKUP and call('HMGET', BACKUP, unpack(KEYS, FIRST))
local backupEntry = BACKUP and string.format('%.0f ', now + duration * 1000) .. token
local backupFields = BACKUP and {}
local contended
for index = FIRST, #KEYS do
  if limit or state[index - FIRST + 3] or backedUp and backedUp[index - FIRST + 1]
    or not call('SET', KEYS[index], token, 'NX', 'PX', duration) then
    contended = contended or {}
    contended[#contended + 1] = index
  elseif backupFields then
    local at = #backupFields
    backupFields[at + 1], backupFields[at + 2] = KEYS[index], backupEntry
  end
end
if backupFields and backupFields[1] then call('HSET', BACKUP, unpack(backupFields)) end

local highestFence = state[1] and state[1] + 0 or 0
local fence = math.max(now, highestFence + 1, lowestFence + 0)
local newHighest = fence + fences - 1
-- It is due if the highest fence, which follows the clock, has entered a new period.
local upkeepIsDue = newHighest - highestFence > newHighest % (UPKEEP_PERIOD * 1000)
if not contended then
  call('HSET', STATE, '\0fence', string.format('%.0f', newHighest))
  if not upkeepIsDue then return fence end
  -- On Cluster most grants find their slot unused, with nothing to sweep.
  if not BACKUP and newHighest - now < 1000000 and (not state[1] or call('HLEN', STATE) == 1) then
    call('PEXPIRE', STATE, STATE_LIFETIME)
    return fence
  end
end

-- Most calls have returned by now. Defining a function takes time at each run, so these come late.
--#include shared-acquire
--#include refuse

local process, reply = processOf(token), { fence }
local granted, holders = #KEYS - FIRST + 1, nil
for _, index in ipairs(contended or {}) do
  local key, queue = KEYS[index], withoutExpiredFront(state[index - FIRST + 3] or '')
  local value, ttl, hasRoom, room = lookForRoom(key, limit, weight, wantedHolders)
  local permitsLeft
  local isBanned = (select(3, entryOf(queue, '!' .. token)) or 0) > now
  if hasRoom and not isBanned and (firstWaiter(queue) or process) == process then
    if limit then
      permitsLeft, holders = addHolders(key, value, room, token, duration, limit, weight)
    else
      writeKey(key, token, duration + 0)
    end
    queue = withoutEntry(queue, process)
    if state[index - FIRST + 3] then writeQueue(key, queue) end
    if limit and permitsLeft > 0 then wakeFirstWaiter(key, queue) end
  else
    granted, value = granted - 1, value or ''
    local recheckIn, goodFor =
      refuse(key, queue, process, isBanned and 0 or placeLasts + 0, value, ttl, hasRoom)
    local at = #reply
    reply[at + 1], reply[at + 2], reply[at + 3] = index - FIRST, recheckIn, ttl
    reply[at + 4], reply[at + 5] = isReserved(value) and 1 or 0, goodFor
  end
end

if granted > 0 then call('HSET', STATE, '\0fence', digits(newHighest)) end
local stateLasts = #reply > 1 and call('PTTL', STATE) or -2
if granted > 0 and upkeepIsDue or stateLasts ~= -2 and stateLasts < STATE_LIFETIME - UPKEEP_PERIOD then
  --#include keep-state
  --#include sweep
  keepState()
  sweep(STATE, '=(%d+)')
  if BACKUP then sweep(BACKUP, '%d+') end
  if state[2] then call('HDEL', STATE, '\0grace') end
end
return holders and { fence, holders } or #reply == 1 and fence or reply
