-- Compares the server with its witness, and agrees on the grace with all other processes. The witness
-- is the ledger's field \0era: "<name> <since> <end of its grace> <last seen>". The ledger has no
-- expiry, so the witness is replicated and saved with the leases, and tells when they are not this
-- server's own.
--
-- KEYS   the state, the ledger
-- reply  { name, last seen, age, what is left of the grace, since when the ledger is whole }

-- The identity is "" if the server has none. Such an era gets the new name.
local identity, newName = ARGV[1], ARGV[2]
-- The least that they can be.
local age, uptime = ARGV[3], ARGV[4]
local grace, isLocal = ARGV[5], ARGV[6] == '1'
-- How much grace this process needs in any case.
local owed = ARGV[7] + 0
-- What the witness last told this process, or "".
local knownName, knownSeen = ARGV[8], ARGV[9]
local evictions = ARGV[10]

--#include times
--#include ledger-since
--#include keep-state
--#include sweep

local name, since, ends, seen = string.match(call('HMGET', LEDGER, '\0era')[1] or '', '^(%S+) (%d+) (%d+) (%d+)$')
local wentBack = name == knownName and seen - knownSeen < 0
local isAnother = name and name ~= identity and (identity ~= '' or wentBack)
-- A promoted replica has its primary's witness. With none at all, the promotion was before our time.
if not name and knownName == '' then age = uptime end
if isAnother or not name then
  name, since, ends, seen = identity ~= '' and identity or newName, math.max(now - age * 1000, 0), 0, 0
end
local lossShows = isAnother or knownName ~= '' and knownName ~= name
if isLocal and not lossShows then grace = BRIEF_GRACE end
ends = math.max(ends + 0, since + grace * 1000, owed > 0 and now + owed * 1000 or 0)
seen = math.max(seen + 0, now)

-- A full Redis refuses HSET, unless the script has run a write that needs no memory.
call('HDEL', LEDGER, '\0era')
call('HSET', LEDGER, '\0era', table.concat({ name, digits(since), digits(ends), digits(seen) }, ' '))
local wholeSince = ledgerSince(evictions)
sweep(LEDGER, '%d+')

-- Processes that have their own grace turned off, or have yet to notice the loss, heed this field.
local isLong = (lossShows or owed > 0) and ends - now > BRIEF_GRACE * 1000
if isLong and ends > (tonumber(call('HMGET', STATE, '\0grace')[1]) or 0) then
  call('HSET', STATE, '\0grace', digits(ends))
  keepState()
end
return { name, seen, math.floor((now - since) / 1000), math.max(math.ceil((ends - now) / 1000), 0), wholeSince }
