-- Ends leases, and wakes the first waiter of each key. It works on a Redis that is full.
--
-- KEYS   the state, perhaps the ledger, then lock keys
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
  -- Reading fails on a missing key or one of another type.
  if #KEYS == FIRST then
    allEnded = redis.pcall('GET', KEYS[FIRST]) == tokens
  else
    allEnded = select(2, pcall(table.concat, call('MGET', unpack(KEYS, FIRST)), ' ')) == tokens
  end
end
if allEnded then
  call('DEL', unpack(KEYS, FIRST))
  if LEDGER then call('HDEL', LEDGER, unpack(KEYS, FIRST)) end
  if call('HLEN', STATE) <= 1 then return 0 end
end

-- Most calls have returned by now. Defining a function takes time at each run, so these come late.
--#include change
--#include queue

local queues, gone, index = call('HMGET', STATE, unpack(KEYS, FIRST)), {}, 0
for token in string.gmatch(tokens, '%S+') do
  local key = KEYS[FIRST + index]
  if not allEnded and not change(key, token, tonumber(keepFor) or 0, ticket or token .. '+') then
    gone[#gone + 1] = index
  elseif queues[index + 1] then
    wakeFirstWaiter(key, queues[index + 1])
  end
  index = index + 1
end
-- Nothing else may come to clear away the notes of tickets that were never used.
if LEDGER and ticket then
  --#include sweep
  sweep(LEDGER, '%d+')
end
return #gone > 0 and gone or 0
