-- Refuses a request for a busy key, and gives its process a place in the queue.
--
-- A key may have room while others are ahead in its queue. They may be dead, and their places may
-- last 20 s. So the request that finds this hurries them:
--
-- 1. The first waiter's place is cut to 700 ms.
-- 2. If it has not come after 300 ms, all long places are cut to 500 ms, and their processes are
--    woken. Those that are alive ask again, which renews their places.
-- 3. The places of the dead ones expire.
--#include constants
--#include keys
--#include queue

local function isLong(ends) return ends - now > SHORTEST_PLACE * 1000 end

-- Step 2. Returns the queue, and when the last place ahead of the process ends. The entry "!roll"
-- keeps this from being repeated meanwhile. It has nothing to do with the member list.
local function wakeAllWaiters(key, queue, process)
  local ALL_CUT_TO = 500
  local _, _, wokenUntil = entryOf(queue, '!roll')
  local mayWake, soon = (wokenUntil or 0) < now, now + ALL_CUT_TO * 1000
  local isAhead, hasWoken, lastAhead = true, false, now
  queue = string.gsub(queue, '(%S+)=(%d+)', function(id, ends)
    isAhead = isAhead and id ~= process
    if id == process or string.sub(id, 1, 1) == '!' then return end
    local isWoken = mayWake and isLong(ends)
    if isAhead then lastAhead = math.max(lastAhead, isWoken and soon or ends + 0) end
    if not isWoken then return end
    hasWoken = true
    publish(id, ' ' .. key)
    return id .. '=' .. digits(soon)
  end)
  return hasWoken and withEntry(queue, '!roll', soon) or queue, lastAhead
end

-- Steps 1 and 2. Returns the queue, and when to look again.
local function hurryOthers(key, queue, process, isHeld)
  local FIRST_CUT_TO, FIRST_IS_DUE_IN = 700, 300
  local first, ends = firstWaiter(queue)
  if not first then return queue, now end
  if isLong(ends) then
    -- If the key is free, its release has told the first waiter already.
    if isHeld then publish(first, ' ' .. key) end
    ends = now + FIRST_CUT_TO * 1000
    queue = withEntry(queue, first, ends)
  end
  local dueAt = ends - (FIRST_CUT_TO - FIRST_IS_DUE_IN) * 1000
  if dueAt > now then return queue, dueAt end
  return wakeAllWaiters(key, queue, process)
end

-- `placeLasts` is how long to keep the process's place, or 0 to take none. Returns when to ask
-- again at the latest, and for how long the place is good without that.
local function refuse(key, queue, process, placeLasts, value, ttl, hasRoom)
  local before, recheckIn, goodFor = queue, LONGEST_PLACE, 0
  if placeLasts > 0 then
    goodFor = math.max(math.min(entryOf(queue, process) or #queue, LONGEST_PLACE) - placeLasts, 0)
    queue = withEntry(queue, process, now + (placeLasts + goodFor) * 1000)
  end
  if hasRoom then
    local lookAt
    queue, lookAt = hurryOthers(key, queue, process, ttl ~= -2)
    recheckIn = (lookAt - now) / 1000 + 1
  elseif firstWaiter(queue) == process then
    -- It may stay first for days, so it clears out those that have died behind it.
    queue, goodFor = string.gsub(queue, ' %S+=(%d+)', function(ends) return ends - now <= 0 and '' end), 0
    if not isOurs(value) then recheckIn = POLL_INTERVAL elseif ttl >= 0 then recheckIn = ttl + 1 end
  end
  if queue ~= before then writeQueue(key, queue) end
  return math.min(recheckIn, LONGEST_PLACE), goodFor
end
