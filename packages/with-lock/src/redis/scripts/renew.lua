-- Gives leases a new duration.
--
-- KEYS   perhaps the lease backup, then lock keys. With no state, it works while a slot migrates.
-- ARGV   the duration, then each key's token
-- reply  { the time, then the indexes, from 0, of the keys that did not have their token }

-- 0 deletes.
local duration = ARGV[1]

--#include change-lease

local values, reply = call('MGET', unpack(KEYS, FIRST)), { now }
for index = 1, #values do
  local key, token = KEYS[FIRST + index - 1], ARGV[index + 1]
  if values[index] == token and not BACKUP then
    call('PEXPIRE', key, duration)
  elseif not changeLease(key, token, duration + 0) then
    reply[#reply + 1] = index - 1
  end
end
return reply
