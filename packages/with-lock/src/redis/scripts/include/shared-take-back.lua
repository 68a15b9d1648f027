-- How a lost lease returns to a shared key. A `limit` is "" for a plain lock.
--#include shared

-- Whether the holders that the key has can stay beside the lease.
local function isSharedAlike(value, limit) return limitOf(value) == limit end

-- The key's value and duration with the lease on it. Holders that can't stay beside it are dropped.
local function withLeaseBack(value, ttl, token, duration, limit, weight)
  if not isSharedAlike(value, limit) then value, ttl = 'shared ' .. limit, 0 end
  return value .. holderEntry(token, duration, weight), math.max(ttl, duration)
end
