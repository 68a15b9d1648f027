--#include clock

-- Since when a ledger that Redis may evict has been whole. A missing one was evicted just now, unless
-- the server's count of evictions is still the given one, or none is given.
local function ledgerSince(evictions)
  local since = call('HMGET', LEDGER, '\0since')[1]
  if since then return since + 0 end
  local stats = evictions ~= '' and redis.pcall('INFO', 'stats')
  local count = type(stats) == 'string' and string.match(stats, 'evicted_keys:(%d+)')
  since = (evictions == '' or count == evictions) and 0 or now
  -- A full Redis refuses HSET, unless the script has run a write that needs no memory.
  call('HDEL', LEDGER, '\0since')
  call('HSET', LEDGER, '\0since', string.format('%.0f', since))
  return since
end
