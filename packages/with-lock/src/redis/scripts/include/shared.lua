-- The value of a shared key: "shared <limit> <token>~<limit>~<version>=<end>*<weight> ...", with one
-- entry for each lease. Readers have the limit 0. An entry of version 0.2 is "<token>=<end>*<weight>".
--#include clock
--#include digits

-- The limit at the head, which is no higher than that of any holder. Only a shared key has one.
local function limitOf(value) return string.match(value or '', '^shared (%d+) ') end

local function holderEntry(token, limit, version, ends, weight)
  return ' ' .. token .. '~' .. limit .. '~' .. version .. '=' .. digits(ends) .. '*' .. weight
end

-- The token's entry, with the text before and after it. Gives nothing if it is missing or expired.
local function entryFor(value, token)
  local from, to = string.find(value, ' ' .. token .. '~', 1, true)
  if not from then return end
  local limit, version, ends, weight, rest = string.match(value, '^(%d+)~(%d+)=(%d+)%*(%d+)()', to + 1)
  if ends - now <= 0 then return end
  local entry = { limit = limit, version = version, ends = ends + 0, weight = weight }
  return entry, string.sub(value, 1, from - 1), string.sub(value, rest)
end

-- Gives the value without its expired leases, the permits taken, and the shortest and longest time
-- left.
local function countPermits(value)
  local taken, soonest, latest, hasExpired = 0, math.huge, now, false
  for ends, weight in string.gmatch(value, '=(%d+)%*(%d+)') do
    ends = ends + 0
    if ends <= now then hasExpired = true else taken = taken + weight end
    if ends > now and ends < soonest then soonest = ends end
    if ends > latest then latest = ends end
  end
  if hasExpired then
    value = string.gsub(value, ' %S+=(%d+)%*%d+', function(ends) return ends - now <= 0 and '' end)
  end
  return value, taken, math.ceil((soonest - now) / 1000), math.ceil((latest - now) / 1000)
end

-- The value with one lease changed, or nothing if it has no such lease. A duration of 0 ends it.
--
-- A lease may be named "<token>~<version>~<weight>". It then gets that weight, unless it has a later
-- version already, and a duration of 0 leaves its end as it is.
local function withHolder(value, name, duration, newToken)
  local token, version, weight = string.match(name, '^(.+)~(%d+)~(%d+)$')
  local entry, before, after = entryFor(value, token or name)
  if not entry then return end
  if not token and duration == 0 then return before .. after end
  if not token or version - entry.version <= 0 then version, weight = entry.version, entry.weight end
  local ends = duration > 0 and now + duration * 1000 or entry.ends
  return before .. holderEntry(token or newToken, entry.limit, version, ends, weight) .. after
end

-- The key's value and duration once one lease has changed. The value is nil if it has no such lease.
local function changeShared(value, ttl, name, duration, newToken)
  -- The length of a value, in bytes, from about 60 leases.
  local CROWDED = 4000
  local changed = withHolder(value, name, duration, newToken)
  -- A crowded key keeps its expiry, since reading all of it at each change would overload Redis.
  if not changed or #changed >= CROWDED then return changed, math.max(ttl, duration) end
  local live, _, _, longest = countPermits(changed)
  return live, longest
end
