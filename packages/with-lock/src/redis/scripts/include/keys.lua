-- Reads and writes a lock key, and its entry in the lease backup.
--#include clock
--#include digits

local function processOf(token) return string.match(token, '^(wl:.+):') end

local function isOurs(value)
  return string.find(value, '^wl:') or string.find(value, '^shared ') or string.find(value, '^ticket:')
end

-- Whether only a minHold or a ticket keeps the key.
local function isReserved(value) return string.find(value, '^wl:.*%+$') or string.find(value, '^ticket:') end

-- The key's value and PTTL, from the backup if the key was evicted. MGET, unlike GET, does not fail
-- on a key of another type. Such a key has a PTTL, but no value.
local function readKey(key)
  local ttl = call('PTTL', key)
  if ttl ~= -2 then return call('MGET', key)[1], ttl end
  local ends, value = string.match(BACKUP and call('HMGET', BACKUP, key)[1] or '', '^(%d+) (.*)')
  if ends and ends - now > 0 then return value, math.ceil((ends - now) / 1000) end
  return false, -2
end

-- A duration of 0 deletes.
local function writeKey(key, value, duration)
  if duration <= 0 then
    call('DEL', key)
    return BACKUP and call('HDEL', BACKUP, key)
  end
  call('SET', key, value, 'PX', digits(duration))
  if BACKUP then call('HSET', BACKUP, key, digits(now + duration * 1000) .. ' ' .. value) end
end
