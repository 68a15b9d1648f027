-- Turns a request for a busy key down, and gives its process a place in the queue.
--
-- A key may have room while others are ahead. Any number of them may be dead, with places that last
-- long. So the first one's place is cut. If it has not come 300 ms later, all places are cut, and all
-- processes are told to report. 500 ms after that, the dead ones are passed over.
--#include constants
--#include keys
--#include queue

local function isLong(ends) return ends - now > SHORTEST_PLACE * 1000 end

-- Returns the queue, and when the last place ahead of the process ends.
local function askAllToReport(key, queue, process)
  local ALL_CUT_TO = 500
  local _, _, askedUntil = entryOf(queue, '!roll')
  local mayAsk, soon = (askedUntil or 0) < now, now + ALL_CUT_TO * 1000
  local isAhead, hasAsked, lastAhead = true, false, now
  queue = string.gsub(queue, '(%S+)=(%d+)', function(id, ends)
    isAhead = isAhead and id ~= process
    if id == process or string.sub(id, 1, 1) == '!' then return end
    local isAsked = mayAsk and isLong(ends)
    if isAhead then lastAhead = math.max(lastAhead, isAsked and soon or ends + 0) end
    if not isAsked then return end
    hasAsked = true
    tell(id, ' ' .. key)
    return id .. '=' .. digits(soon)
  end)
  return hasAsked and withEntry(queue, '!roll', soon) or queue, lastAhead
end

-- Returns the queue, and when to look again.
local function hurryOthers(key, queue, process, isHeld)
  local FIRST_CUT_TO, FIRST_IS_DUE_IN = 700, 300
  local first, ends = firstWaiter(queue)
  if not first then return queue, now end
  if isLong(ends) then
    -- If the key is free, its release has told the first waiter already.
    if isHeld then tell(first, ' ' .. key) end
    ends = now + FIRST_CUT_TO * 1000
    queue = withEntry(queue, first, ends)
  end
  local dueAt = ends - (FIRST_CUT_TO - FIRST_IS_DUE_IN) * 1000
  if dueAt > now then return queue, dueAt end
  return askAllToReport(key, queue, process)
end

-- `place` is how long to keep the process's place, or 0 to take none.
-- Returns when to ask again at the latest, and for how long the place is good without that.
local function turnDown(key, queue, process, place, value, ttl, hasRoom)
  local before, recheckIn, goodFor = queue, LONGEST_PLACE, 0
  if place > 0 then
    goodFor = math.max(math.min(entryOf(queue, process) or #queue, LONGEST_PLACE) - place, 0)
    queue = withEntry(queue, process, now + (place + goodFor) * 1000)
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
