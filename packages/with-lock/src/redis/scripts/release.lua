-- Ends leases, and wakes the first waiter of each key. It works on a Redis that is full.
--
-- KEYS   the state, perhaps the lease backup, then lock keys
-- reply  a number if every key had its token, else the indexes, from 0, of those that had not

-- The keys' tokens joined by spaces, or the one that all have.
local tokens = ARGV[1]
-- Optional: how long to keep the keys taken, and the ticket to leave them to.
local keepFor, ticket = ARGV[2], ARGV[3]

--#include state

if #KEYS > FIRST and not string.find(tokens, ' ', 1, true) then
  tokens = string.rep(tokens .. ' ', #KEYS - FIRST) .. tokens
end
local allEnded = false
if not keepFor then
  -- GET fails on a key of another type, and concat on a missing key. Both count as no match.
  if #KEYS == FIRST then
    allEnded = redis.pcall('GET', KEYS[FIRST]) == tokens
  else
    allEnded = select(2, pcall(table.concat, call('MGET', unpack(KEYS, FIRST)), ' ')) == tokens
  end
end
if allEnded then
  call('DEL', unpack(KEYS, FIRST))
  if BACKUP then call('HDEL', BACKUP, unpack(KEYS, FIRST)) end
  if call('HLEN', STATE) <= 1 then return 0 end
end

-- Most calls have returned by now. Defining a function takes time at each run, so these come late.
--#include change-lease
--#include queue

local queues, gone, index = call('HMGET', STATE, unpack(KEYS, FIRST)), {}, 0
for token in string.gmatch(tokens, '%S+') do
  local key = KEYS[FIRST + index]
  if not allEnded and not changeLease(key, token, tonumber(keepFor) or 0, ticket or token .. '+') then
    gone[#gone + 1] = index
  elseif queues[index + 1] then
    wakeFirstWaiter(key, queues[index + 1])
  end
  index = index + 1
end
-- The backup entry of an unused ticket has no expiry, and no other script may come to sweep it.
if BACKUP and ticket then
  --#include sweep
  sweep(BACKUP, '%d+')
end
return #gone > 0 and gone or 0
