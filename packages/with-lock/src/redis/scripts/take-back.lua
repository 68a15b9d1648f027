-- Sets leases again that the server has lost.
--
-- Each grant raises the mark to the clock. So a mark below the time of a lease's last confirmation
-- shows that the server has granted nothing since, and that a value of ours under the key is an
-- older one, from a snapshot. The mark stays as it is, for the holders that come after this one.
--
-- KEYS   the state, perhaps the ledger, then lock keys
-- ARGV   the evictions, then the seven values of each key that the loop names
-- reply  { the time, then the indexes, from 0, of the keys that were refused }

-- A count of evictions that is long past, or "" unless the ledger may be evicted.
local evictions = ARGV[1]
local VALUES_PER_KEY = 7

--#include state
--#include change
--#include ledger-since
--#include shared-take-back

local mark = tonumber(call('HMGET', STATE, '\0fence')[1]) or 0
local ledgerBegan = evictions ~= '' and ledgerSince(evictions) or 0
local reply = { now }
for index = FIRST, #KEYS do
  local key, at = KEYS[index], 2 + (index - FIRST) * VALUES_PER_KEY
  -- A duration of 0 only asks whether the lease could be taken back.
  local token, duration, confirmedAt = ARGV[at], ARGV[at + 1] + 0, ARGV[at + 2] + 0
  local isFromOtherEra, hasRunningWork = ARGV[at + 3] == '1', ARGV[at + 4] == '1'
  local limit, weight = ARGV[at + 5], ARGV[at + 6]

  local value, ttl = look(key)
  local wasLost = isFromOtherEra and mark < confirmedAt or ledgerBegan > confirmedAt
  local mayWrite = ttl == -2 or isSharedAlike(value, limit) or hasRunningWork and isOurs(value or '')
  local isBackAlready = duration > 0 and change(key, token, duration)
  if not isBackAlready and not (wasLost and mayWrite) then
    reply[#reply + 1] = index - FIRST
  elseif not isBackAlready and duration > 0 then
    -- A full Redis refuses a script's SET, unless the script has run a write that needs no memory.
    call('PEXPIRE', key, 1000)
    if limit == '' then
      store(key, token, duration)
    else
      store(key, withLeaseBack(value, ttl, token, duration, limit, weight))
    end
  end
end
return reply
