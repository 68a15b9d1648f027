-- How a request gets its places on a shared key. A `limit` is false if the request is for a plain lock.
--#include keys
--#include shared

-- Gives the key's value, the time until a lease on it ends (-2 if it is free), whether the request
-- fits, the places that are left, and the time until its last lease ends.
local function lookForRoom(key, limit, weight)
  local value, ttl = look(key)
  local heldLimit, taken, longest = limitOf(value), 0, 0
  if heldLimit then value, taken, ttl, longest = tally(value) end
  if heldLimit and taken == 0 then value, ttl = false, -2 end
  local placesLeft = limit and limit ~= '0' and limit - taken or math.huge
  local hasRoom = ttl == -2 or limit and heldLimit == limit and placesLeft >= weight + 0
  return value, ttl, hasRoom, placesLeft, longest
end

-- Adds holders to the key. Returns the places left, and the count for the reply, if it needs one.
local function share(key, value, longest, placesLeft, token, duration, limit, weight, leases)
  local wanted = tonumber(leases)
  if not wanted and string.find(value or '', ' ' .. leases .. '=', 1, true) then return placesLeft, 0 end
  local count = wanted and wanted > 1 and math.min(wanted, math.floor(placesLeft / weight)) or nil
  local parts = { value or 'shared ' .. limit }
  for number = 1, count or 1 do
    parts[number + 1] = holderEntry(count and token .. '.' .. number or token, duration, weight)
  end
  store(key, table.concat(parts), math.max(longest, duration + 0))
  return placesLeft - (count or 1) * weight, count
end
