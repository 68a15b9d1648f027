-- Looks for processes of 0.2, which are on no roll, and tells them of eras in the way that they know.
--
-- Such a process writes the witness, "<name> <since> <end of the grace> <last seen>", before its first
-- grant in an era. We keep a copy of what we write there, so a witness that differs shows one.
--
-- KEYS   the ledger
-- reply  a WitnessReply, as JSON, or false if there is no witness

-- A WitnessQuestion. src/redis/loss/messages.ts describes both.
local app = cjson.decode(ARGV[1])
local era = app.era

--#include constants
--#include clock
--#include digits

local witness, copy = unpack(call('HMGET', LEDGER, '\0era', '\0copy'))
local name, since, ends, seen = string.match(witness or '', '^(%S+) (%d+) (%d+) (%d+)$')
local isCurrent = name == app.server
if app.server == '' then isCurrent = name ~= nil and (not era or now - seen <= era.age * 1000) end
local reply = name and cjson.encode({
  isCurrent = isCurrent,
  isByOlder = witness ~= copy,
  age = math.floor((now - since) / 1000),
  graceLeft = math.max(math.ceil((ends - now) / 1000), 0),
})
if not era then return reply or false end

local hasOlder = era.hasOlder or isCurrent and witness ~= copy
if not isCurrent then
  name = app.server ~= '' and app.server or era.name
  since, ends, seen = math.max(now - era.age * 1000, 0), 0, 0
end
-- The first process of 0.2 to come sits out this much in its boot, so that a beat finds it before it
-- holds anything.
local pause = math.max(era.graceLeft, hasOlder and 0 or SHORTEST_GRACE)
ends = math.max(ends + 0, pause > 0 and now + pause * 1000 or 0)
witness = table.concat({ name, digits(since), digits(ends), digits(math.max(seen + 0, now)) }, ' ')

-- A full Redis refuses HSET, unless the script has run a write that needs no memory.
call('HDEL', LEDGER, '\0copy')
call('HSET', LEDGER, '\0era', witness)
if not hasOlder then call('HSET', LEDGER, '\0copy', witness) end
return reply or false
