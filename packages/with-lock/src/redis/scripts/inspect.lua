-- Looks at keys, and changes nothing.
--
-- KEYS   the state, perhaps the lease backup, then lock keys
-- reply  for each key { value, PTTL, waiting processes, the time }, or {} if it is not held
--#include keys
--#include queue

local reply = {}
for index = FIRST, #KEYS do
  local waiting, value, ttl = 0, readKey(KEYS[index])
  for id, ends in string.gmatch(queueOf(KEYS[index]), '(%S+)=(%d+)') do
    if ends - now > 0 and string.sub(id, 1, 1) ~= '!' then waiting = waiting + 1 end
  end
  reply[#reply + 1] = value and { value, ttl, waiting, now } or {}
end
return reply
