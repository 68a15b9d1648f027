-- How a lost lease returns to a shared key. A `limit` is "" for a plain lock.
--#include shared

-- Whether the holders that the key has can stay beside the lease: all are readers, or none is.
local function isSharedAlike(value, limit)
  local heldLimit = limitOf(value)
  return heldLimit and limit ~= '' and (heldLimit == '0') == (limit == '0')
end

-- The key's value and duration with the lease on it. Holders that can't stay beside it are dropped.
local function withLeaseBack(value, ttl, token, duration, limit, weight)
  local head, others = limit, ''
  if isSharedAlike(value, limit) then
    head, others = math.min(limit, limitOf(value)), string.match(value, '^shared %d+(.*)$')
  else
    ttl = 0
  end
  local entry = holderEntry(token, limit, 0, now + duration * 1000, weight)
  return 'shared ' .. head .. others .. entry, math.max(ttl, duration)
end
