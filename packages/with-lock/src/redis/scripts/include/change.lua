--#include keys
--#include shared

-- Gives a lease a new duration, and perhaps a new token. Returns false if the key does not have it.
local function change(key, token, duration, newToken)
  local value, ttl = look(key)
  local changed = value == token and (newToken or token)
  if limitOf(value) then changed, duration = changeShared(value, ttl, token, duration, newToken or token) end
  if LEDGER and ttl == -2 then call('HDEL', LEDGER, key) end
  if not changed then return false end
  -- A full Redis refuses a script's SET, unless the script has run a write that needs no memory.
  call('PEXPIRE', key, 1000)
  store(key, changed, duration)
  return true
end
