-- Sets leases again that the server has lost.
--
-- Each grant raises the highest fence to the clock. So if that is below the time of a lease's last
-- confirmation, the server has granted nothing since. Any value of ours under the key is then an
-- older one, from a snapshot. This script leaves the highest fence alone, so that the same test
-- works for the next holder.
--
-- KEYS   the state, perhaps the lease backup, then lock keys
-- ARGV   the evictions, then the seven values of each key that the loop names
-- reply  { the time, then the indexes, from 0, of the keys that were refused }

-- Eviction.stableCount, or "" unless the backup may be evicted.
local evictions = ARGV[1]
local VALUES_PER_KEY = 7

--#include state
--#include change-lease
--#include backup-since
--#include shared-take-back

local highestFence = tonumber(call('HMGET', STATE, '\0fence')[1]) or 0
local backupBegan = evictions ~= '' and backupSince(evictions) or 0
local reply = { now }
for index = FIRST, #KEYS do
  local key, at = KEYS[index], 2 + (index - FIRST) * VALUES_PER_KEY
  -- A duration of 0 only asks whether the lease could be taken back.
  local token, duration, confirmedAt = ARGV[at], ARGV[at + 1] + 0, ARGV[at + 2] + 0
  local isFromOtherEpoch, hasRunningWork = ARGV[at + 3] == '1', ARGV[at + 4] == '1'
  local limit, weight = ARGV[at + 5], ARGV[at + 6]

  local value, ttl = readKey(key)
  local wasLost = isFromOtherEpoch and highestFence < confirmedAt or backupBegan > confirmedAt
  local mayWrite = ttl == -2 or isSharedAlike(value, limit) or hasRunningWork and isOurs(value or '')
  local isBackAlready = duration > 0 and changeLease(key, token, duration)
  if not isBackAlready and not (wasLost and mayWrite) then
    reply[#reply + 1] = index - FIRST
  elseif not isBackAlready and duration > 0 then
    -- A full Redis refuses a script's SET, unless the script has run a write that needs no memory.
    call('PEXPIRE', key, 1000)
    if limit == '' then
      writeKey(key, token, duration)
    else
      writeKey(key, withLeaseBack(value, ttl, token, duration, limit, weight))
    end
  end
end
return reply
