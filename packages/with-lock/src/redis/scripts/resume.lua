-- Swaps a ticket for a lease. A repeat with the same token succeeds again.
--
-- KEYS   the state, the lease backup, then one lock key
-- reply  the fence, or { the ticket's PTTL }, or minus the milliseconds left of a grace.
--        If the key is not the ticket's: the token of a running lease that has it alone, or "".
local key, ticket = KEYS[FIRST], ARGV[1]
-- An empty token only asks how long the ticket lasts.
local token, duration, lowestFence = ARGV[2], ARGV[3] + 0, ARGV[4] + 0
-- Whether this process keeps its leases in the lease backup.
local needsBackup = ARGV[5] == '1'

--#include keys
--#include keep-state

local highestFence, graceEnds = unpack(call('HMGET', STATE, '\0fence', '\0grace'))
if graceEnds and graceEnds - now > 0 then return -math.ceil((graceEnds - now) / 1000) end
local value, ttl = readKey(key)
if value ~= ticket and (value ~= token or value == '') then
  return value and processOf(value) and not isReserved(value) and value or ''
end
if token == '' then return { ttl } end
local fence = math.max(now, (highestFence or 0) + 1, lowestFence)
call('HSET', STATE, '\0fence', digits(fence))
keepState()
writeKey(key, token, duration)
-- This process's release would not delete the backup entry, so it goes now.
if not needsBackup then call('HDEL', BACKUP, key) end
return fence
