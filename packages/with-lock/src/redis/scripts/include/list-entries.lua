-- The apps on a member list. Each has a field "<end> <joined> <restartGrace> <1 if it has checked
-- in>". `joined` is the version that first had it, or 0 if it came acknowledged from the former
-- list.
--#include sample

local function readEntry(text)
  local ends, joined, grace, hasCheckedIn = string.match(text or '', '^(%d+) (%d+) (%d+) (%d)')
  return ends and { ends = ends + 0, joined = joined + 0, grace = grace + 0, hasCheckedIn = hasCheckedIn == '1' }
end

local function entryText(entry)
  return string.format('%.0f %.0f %.0f %d', entry.ends, entry.joined, entry.grace, entry.hasCheckedIn and 1 or 0)
end

local function count(list, entry)
  list.count = list.count + 1
  list.longestGrace = math.max(list.longestGrace, entry.grace)
  list.oldest = math.min(list.oldest or entry.joined, entry.joined)
  list.recountAt = math.min(list.recountAt or entry.ends, entry.ends)
end

-- Deletes the expired entries. It reads the whole list, so it runs only when one may have expired.
local function recount(list)
  local before, seen = list.count, {}
  list.count, list.longestGrace, list.oldest, list.recountAt = 0, 0, nil, nil
  local fields = sample(LIST, call('HLEN', LIST))
  for index = 1, #fields, 2 do
    local process = fields[index]
    local entry = not seen[process] and readEntry(fields[index + 1])
    seen[process] = true
    if entry and entry.ends > ms then count(list, entry) elseif entry then call('HDEL', LIST, process) end
  end
  if list.count ~= before and list.isComplete then list.version = list.version + 1 end
  list.agreedGrace = math.min(list.agreedGrace, list.longestGrace)
end

local function join(list, app)
  local entry = { ends = ms + app.grace, grace = app.grace, joined = 1 }
  if list.isComplete then
    list.version = list.version + 1
    entry.joined = list.version
    -- The other apps remember a list with a shorter grace, and after a loss would wait only that
    -- long. So this app may rely on its longer one only once those memories have expired.
    if app.grace > list.longestGrace then list.agreedAt = ms + list.agreedGrace end
  elseif app.acknowledgedFor > 0 then
    entry.joined = 0
  end
  count(list, entry)
  return entry
end
