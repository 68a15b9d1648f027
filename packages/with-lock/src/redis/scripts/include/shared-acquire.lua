-- How a request gets its permits on a shared key. A `limit` is false for a plain lock.
--#include keys
--#include shared

-- The smallest limit among a key's holders and a newcomer.
local function smallestLimit(value, limit)
  -- An entry that version 0.2 has stored does not say its limit, so the head must stand for it.
  if string.find(value, ' [^~ ]+=') then limit = math.min(limit, limitOf(value)) end
  for one in string.gmatch(value, '~(%d+)~') do limit = math.min(limit, one) end
  return limit + 0
end

-- Reads how many holders a request is for: "<holders>", or "<holders> <token> <version> <weight>"
-- if they may join that lease. The weight that counts for the lease is the one given here. The
-- stored one may be too high, if an earlier request raised it and its reply was lost.
local function readHolders(wantedHolders, value)
  local holders, token, version, weight = string.match(wantedHolders, '^(%d+) (%S+) (%d+) (%d+)$')
  if not holders then return { holders = wantedHolders + 0 } end
  local entry, before, after = entryFor(value or '', token)
  if not entry or entry.version - version > 0 then return { holders = holders + 0 } end
  local joins = { token = token, version = version, weight = weight + 0, entry = entry, others = before .. after }
  return { holders = holders + 0, joins = joins }
end

-- Gives the key's value, the time until a lease on it ends (-2 if it is free), whether the request
-- fits, and for a shared request what `addHolders` needs.
local function lookForRoom(key, limit, weight, wantedHolders)
  local value, ttl = readKey(key)
  local heldLimit, taken, longest = limitOf(value), 0, 0
  if heldLimit then value, taken, ttl, longest = countPermits(value) end
  if heldLimit and taken == 0 then value, ttl = false, -2 end
  if not limit or ttl ~= -2 and (not heldLimit or (heldLimit == '0') ~= (limit == '0')) then
    return value, ttl, ttl == -2
  end
  local room = readHolders(wantedHolders, value)
  if room.joins then taken = taken - room.joins.entry.weight + room.joins.weight end
  room.longest, room.limit = longest, limit == '0' and 0 or smallestLimit(value or '', limit)
  room.permits = limit == '0' and math.huge or room.limit - taken
  return value, ttl, room.permits >= weight + 0, room
end

-- Adds holders to the key. Returns the permits left, and the count of holders if the reply needs
-- it: negative if they have joined a lease.
local function addHolders(key, value, room, token, duration, limit, weight)
  local count, joins = math.min(room.holders, math.floor(room.permits / weight)), room.joins
  local ends, taken = now + duration * 1000, count * weight
  local entry = joins
      and holderEntry(joins.token, limit, joins.version, math.max(ends, joins.entry.ends), joins.weight + taken)
    or holderEntry(token, limit, 0, ends, taken)
  local others = string.match(joins and joins.others or value or 'shared 0', '^shared %d+(.*)$')
  writeKey(key, 'shared ' .. room.limit .. others .. entry, math.max(room.longest, duration + 0))
  return room.permits - taken, joins and -count or room.holders > 1 and count or nil
end
