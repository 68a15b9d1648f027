-- The value of a shared key: "shared <limit> <token>=<end>*<weight> ...". Readers have the limit 0.
--#include clock
--#include digits

-- Any value but that of a shared key has no limit.
local function limitOf(value) return string.match(value or '', '^shared (%d+) ') end

local function holderEntry(token, duration, weight)
  return ' ' .. token .. '=' .. digits(now + duration * 1000) .. '*' .. weight
end

-- A shared value without its void holders, the places taken, and the shortest and longest time left.
local function tally(value)
  local taken, soonest, latest, hasVoid = 0, math.huge, now, false
  for ends, weight in string.gmatch(value, '=(%d+)%*(%d+)') do
    ends = ends + 0
    if ends <= now then hasVoid = true else taken = taken + weight end
    if ends > now and ends < soonest then soonest = ends end
    if ends > latest then latest = ends end
  end
  if hasVoid then
    value = string.gsub(value, ' %S+=(%d+)%*%d+', function(ends) return ends - now <= 0 and '' end)
  end
  return value, taken, math.ceil((soonest - now) / 1000), math.ceil((latest - now) / 1000)
end

-- Replaces a holder's entry, and gives nothing if it is void or missing. The token of a request for
-- several leases can end them all.
local function withHolder(value, token, duration, newToken)
  local from, equals = string.find(value, ' ' .. token .. '=', 1, true)
  local ofSeveral = ' ' .. token .. '.'
  if not from and duration == 0 and string.find(value, ofSeveral, 1, true) then
    return (string.gsub(value, ' %S+', function(entry) return string.find(entry, ofSeveral, 1, true) and '' end))
  end
  if not from then return end
  local ends, weight, rest = string.match(value, '^(%d+)%*(%d+)()', equals + 1)
  if ends - now <= 0 then return end
  local entry = duration > 0 and holderEntry(newToken, duration, weight) or ''
  return string.sub(value, 1, from - 1) .. entry .. string.sub(value, rest)
end

-- The key's value and duration once one lease has changed. The value is nil if it has no such lease.
local function changeShared(value, ttl, token, duration, newToken)
  -- The length of a value, in bytes, from about 60 holders.
  local CROWDED = 4000
  local changed = withHolder(value, token, duration, newToken)
  -- Reading all of a crowded key at each change would fill Redis. It keeps its expiry instead.
  if not changed or #changed >= CROWDED then return changed, math.max(ttl, duration) end
  local live, _, _, longest = tally(changed)
  return live, longest
end
