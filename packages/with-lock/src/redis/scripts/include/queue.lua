-- A key's queue: entries "<id>=<time>" joined by spaces, each of which expires at its time. An id
-- is a waiting process, or "!" and a banned token, which must no longer be granted.
--
-- These work on the queue as a string, and read no more of it than they must. With a thousand
-- processes in it, parsing it at each request would overload Redis.
--#include clock
--#include digits
--#include state
--#include publish

local function queueOf(key) return call('HMGET', STATE, key)[1] or '' end

local function firstWaiter(queue)
  for id, ends in string.gmatch(queue, '(%S+)=(%d+)') do
    if ends - now > 0 and string.sub(id, 1, 1) ~= '!' then return id, ends + 0 end
  end
end

-- Where the id's entry starts and stops, and its time.
local function entryOf(queue, id)
  local from, equals = string.find(queue, id .. '=', 1, true)
  if not from then return end
  local ends = string.match(queue, '^%d+', equals + 1)
  return from, equals + #ends, ends + 0
end

-- An id that is there already keeps its place.
local function withEntry(queue, id, ends)
  local entry, from, to = id .. '=' .. digits(ends), entryOf(queue, id)
  if from then return string.sub(queue, 1, from - 1) .. entry .. string.sub(queue, to + 1) end
  return queue == '' and entry or queue .. ' ' .. entry
end

local function withoutEntry(queue, id)
  local from, to = entryOf(queue, id)
  if not from then return queue end
  if from == 1 then return string.sub(queue, to + 2) end
  return string.sub(queue, 1, from - 2) .. string.sub(queue, to + 1)
end

local function withoutExpiredFront(queue)
  for from, ends in string.gmatch(queue, '()%S+=(%d+)') do
    if ends - now > 0 then return from == 1 and queue or string.sub(queue, from) end
  end
  return ''
end

local function writeQueue(key, queue)
  queue = withoutExpiredFront(queue)
  if queue == '' then call('HDEL', STATE, key) else call('HSET', STATE, key, queue) end
end

local function wakeFirstWaiter(key, queue) publish(firstWaiter(queue), ' ' .. key) end
