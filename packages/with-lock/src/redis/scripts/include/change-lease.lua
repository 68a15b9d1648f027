--#include keys
--#include shared

-- Gives a lease a new duration, and perhaps a new token. Returns false if the key does not have it.
local function changeLease(key, token, duration, newToken)
  local value, ttl = readKey(key)
  local changed = value == token and (newToken or token)
  if limitOf(value) then changed, duration = changeShared(value, ttl, token, duration, newToken or token) end
  if BACKUP and ttl == -2 then call('HDEL', BACKUP, key) end
  if not changed then return false end
  -- A full Redis refuses a script's SET, unless the script has run a write that needs no memory.
  call('PEXPIRE', key, 1000)
  writeKey(key, changed, duration)
  return true
end
