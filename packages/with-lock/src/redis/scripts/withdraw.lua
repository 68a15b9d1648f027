-- Takes a process out of the keys' queues. A token's lease is ended, or banned if it has not begun.
--
-- KEYS   the state, perhaps the lease backup, then lock keys
-- ARGV   the process, then for each key "" or the token of a request that was never answered
-- reply  0
local process = ARGV[1]
-- How long a request that was given up may still arrive over an old socket.
local BAN_LIFETIME = 30000

--#include change-lease
--#include queue
--#include keep-state

local function tokenFor(index) return ARGV[index - FIRST + 2] end

-- Ending comes first, because a Redis that is full may refuse the rest.
local ended, banned = {}, false
for index = FIRST, #KEYS do
  ended[index] = tokenFor(index) ~= '' and changeLease(KEYS[index], tokenFor(index), 0)
end
for index = FIRST, #KEYS do
  local key, token = KEYS[index], tokenFor(index)
  local queue = queueOf(key)
  local wasFirst = firstWaiter(queue) == process
  queue = withoutEntry(queue, process)
  if token ~= '' and not ended[index] then
    queue, banned = withEntry(queue, '!' .. token, now + BAN_LIFETIME * 1000), true
  end
  writeQueue(key, queue)
  if wasFirst or ended[index] then wakeFirstWaiter(key, queue) end
end
if banned then keepState() end
return 0
