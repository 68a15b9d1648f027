--#include clock

-- Since when the lease backup has had every lease, or 0 for always. A missing backup is made anew.
-- It counts as evicted just now, unless the server's count of evictions still equals `evictions`,
-- or that is "".
local function backupSince(evictions)
  local since = call('HMGET', BACKUP, '\0since')[1]
  if since then return since + 0 end
  local stats = evictions ~= '' and redis.pcall('INFO', 'stats')
  local count = type(stats) == 'string' and string.match(stats, 'evicted_keys:(%d+)')
  since = (evictions == '' or count == evictions) and 0 or now
  -- A full Redis refuses HSET, unless the script has run a write that needs no memory.
  call('HDEL', BACKUP, '\0since')
  call('HSET', BACKUP, '\0since', string.format('%.0f', since))
  return since
end
