--#include clock
--#include digits
--#include state

local function keepState()
  local times = call('HMGET', STATE, '\0fence', '\0grace')
  if not times[1] then call('HSET', STATE, '\0fence', '0') end
  local latest = math.max(now, tonumber(times[1]) or 0, tonumber(times[2]) or 0)
  call('PEXPIRE', STATE, digits((latest - now) / 1000 + STATE_LIFETIME))
end
