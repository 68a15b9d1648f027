-- Frees keys whoever holds them, and tells their holders and first waiters.
--
-- KEYS   the state, perhaps the lease backup, then lock keys
-- reply  for each key the tokens that it had, which are none if it was not held
--#include keys
--#include queue
--#include shared-tokens

local reply = {}
for index = FIRST, #KEYS do
  local key = KEYS[index]
  local value = readKey(key)
  local tokens = value and tokensOf(value) or {}
  if value then writeKey(key, '', 0) end
  for _, token in ipairs(tokens) do publish(processOf(token), token .. ' ' .. key) end
  if value then wakeFirstWaiter(key, queueOf(key)) end
  reply[#reply + 1] = tokens
end
return reply
