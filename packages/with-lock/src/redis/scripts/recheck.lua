-- Tells whether keys are still held, at the same cost however long their queues are.
--
-- KEYS   lock keys
-- reply  for each key its PTTL if one of our holders has it alone, else -2
local reply = call('MGET', unpack(KEYS))
for index, key in ipairs(KEYS) do
  local value = reply[index] or ''
  local isHeld = string.find(value, '^wl:') or string.find(value, '^ticket:')
  reply[index] = isHeld and call('PTTL', key) or -2
end
return reply
