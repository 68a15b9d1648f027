-- The apps on a roll. Each has a field "<end> <joined> <restartGrace> <1 if it has checked in>".
--#include sample

local function readEntry(text)
  local ends, joined, grace, hasCheckedIn = string.match(text or '', '^(%d+) (%d+) (%d+) (%d)')
  return ends and { ends = ends + 0, joined = joined + 0, grace = grace + 0, hasCheckedIn = hasCheckedIn == '1' }
end

local function entryText(entry)
  return string.format('%.0f %.0f %.0f %d', entry.ends, entry.joined, entry.grace, entry.hasCheckedIn and 1 or 0)
end

local function count(roll, entry)
  roll.count = roll.count + 1
  roll.longest = math.max(roll.longest, entry.grace)
  roll.oldest = math.min(roll.oldest or entry.joined, entry.joined)
  roll.recountAt = math.min(roll.recountAt or entry.ends, entry.ends)
end

-- Strikes off the void entries. It reads the whole roll, so it runs only when one may have become void.
local function recount(roll)
  local before, seen = roll.count, {}
  roll.count, roll.longest, roll.oldest, roll.recountAt = 0, 0, nil, nil
  local fields = sample(ROLL, call('HLEN', ROLL))
  for index = 1, #fields, 2 do
    local process = fields[index]
    local entry = not seen[process] and readEntry(fields[index + 1])
    seen[process] = true
    if entry and entry.ends > ms then count(roll, entry) elseif entry then call('HDEL', ROLL, process) end
  end
  if roll.count ~= before and roll.isOpen then roll.version = roll.version + 1 end
  roll.agreed = math.min(roll.agreed, roll.longest)
end

local function join(roll, app)
  local entry = { ends = ms + app.grace, grace = app.grace, joined = 1 }
  if roll.isOpen then
    roll.version = roll.version + 1
    entry.joined = roll.version
    -- The others still remember a roll with a shorter grace. This app counts on its own only once
    -- those memories have expired.
    if app.grace > roll.longest then roll.agreedAt = ms + roll.agreed end
  elseif app.knownFor > 0 then
    entry.joined = 0
  end
  count(roll, entry)
  return entry
end
