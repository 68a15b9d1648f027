import { RECHECK_INTERVAL } from '../../../lock/store.js';
import { SHARED_MARK } from '../values.js';
import { LEASE_FUNCTIONS, LEDGER_SINCE } from './lease-functions.js';
import {
  QUEUE_FUNCTIONS,
  STATE_LIFETIME,
  UPKEEP_FUNCTIONS,
  UPKEEP_PERIOD,
} from './queue-functions.js';
import { READ_CLOCK, script } from './script.js';

/** How often the first waiter asks when the release won't wake it. */
export const POLL_INTERVAL = 50;
/** A process near the front is passed over when it has not asked for this long. */
export const SHORTEST_PLACE = 2 * RECHECK_INTERVAL;
/** One further back keeps its place for a millisecond for each byte before it, up to this. */
export const LONGEST_PLACE = 20_000;

// A key has room, but others are ahead. Any number of them may be dead, with places that last long.
// So the first one's place is cut. If it has not come 300 ms later, all places are cut, and all
// processes are told to report. 500 ms after that, the dead ones are passed over.
const FIRST_CUT_TO = 700;
const ROLL_CALL_AT = 400;
const ALL_CUT_TO = 500;

/** The script's arguments. Each optional group needs those before it. */
const ARG = {
  token: 'ARGV[1]',
  duration: 'ARGV[2]',
  fences: 'ARGV[3]',
  lowestFence: 'ARGV[4]',
  /** How long to keep a place in the queue, or 0 to take none. */
  place: 'ARGV[5]',
  /** Optional: 0 for readers, and "" if the key is not shared. */
  limit: 'ARGV[6]',
  weight: 'ARGV[7]',
  /** How many leases, or the token of a reader's lease that will do if the key still has it. */
  leases: 'ARGV[8]',
  /** Optional, if the ledger may be evicted. */
  grace: 'ARGV[9]',
  evictions: 'ARGV[10]',
} as const;

/** Turns a busy key down, and gives the process its place. */
const TURN_DOWN = String.raw`
local function isLong(ends) return ends - now > ${SHORTEST_PLACE * 1000} end

-- Returns the queue, and when the last place ahead of this process ends.
local function callRoll(key, queue)
  local _, _, calledUntil = entryOf(queue, '!roll')
  local mayCall, soon = (calledUntil or 0) < now, now + ${ALL_CUT_TO * 1000}
  local isAhead, called, lastAhead = true, false, now
  queue = string.gsub(queue, '(%S+)=(%d+)', function(id, ends)
    isAhead = isAhead and id ~= process
    if id == process or string.sub(id, 1, 1) == '!' then return end
    local isCalled = mayCall and isLong(ends)
    if isAhead then lastAhead = math.max(lastAhead, isCalled and soon or ends + 0) end
    if not isCalled then return end
    called = true
    tell(id, ' ' .. key)
    return id .. '=' .. digits(soon)
  end)
  return called and withEntry(queue, '!roll', soon) or queue, lastAhead
end

-- Returns the queue, and when to look again.
local function hurryOthers(key, queue, isHeld)
  local first, ends = firstWaiter(queue)
  if not first then return queue, now end
  if isLong(ends) then
    -- Of a free key it has been told by the release.
    if isHeld then tell(first, ' ' .. key) end
    ends = now + ${FIRST_CUT_TO * 1000}
    queue = withEntry(queue, first, ends)
  end
  local rollCallAt = ends - ${ROLL_CALL_AT * 1000}
  if rollCallAt > now then return queue, rollCallAt end
  return callRoll(key, queue)
end

local function turnDown(index, queue, value, ttl, hasRoom, mayQueue)
  local key, recheckIn, glanceFor = KEYS[index], ${RECHECK_INTERVAL}, 0
  local before, place = queue, ${ARG.place} + 0
  if mayQueue and place > 0 then
    glanceFor = math.max(math.min(entryOf(queue, process) or #queue, ${LONGEST_PLACE}) - place, 0)
    queue = withEntry(queue, process, now + (place + glanceFor) * 1000)
  end
  if hasRoom then
    local lookAt
    queue, lookAt = hurryOthers(key, queue, ttl ~= -2)
    recheckIn = (lookAt - now) / 1000 + 1
  elseif firstWaiter(queue) == process then
    -- It may stay first for days, so it clears out those that have died behind it.
    queue, glanceFor = string.gsub(queue, ' %S+=(%d+)', function(ends) return ends - now <= 0 and '' end), 0
    if not isOurs(value) then recheckIn = ${POLL_INTERVAL} elseif ttl >= 0 then recheckIn = ttl + 1 end
  end
  if queue ~= before then writeQueue(key, queue) end
  local at = #reply
  reply[at + 1], reply[at + 2] = index - FIRST, math.min(recheckIn, ${RECHECK_INTERVAL})
  reply[at + 3], reply[at + 4], reply[at + 5] = ttl, isResting(value) and 1 or 0, glanceFor
end
`;

/** Adds holders to a shared key. Returns the places left, and the count for the reply, if it needs one. */
const SHARE = String.raw`
local function share(key, value, ttl, placesLeft)
  local wanted, duration, weight = tonumber(${ARG.leases}), ${ARG.duration} + 0, ${ARG.weight} + 0
  if not wanted and string.find(value or '', ' ' .. ${ARG.leases} .. '=', 1, true) then return placesLeft, 0 end
  local count = wanted and wanted > 1 and math.min(wanted, math.floor(placesLeft / weight)) or nil
  local parts = { value or '${SHARED_MARK} ' .. limit }
  for number = 1, count or 1 do
    parts[number + 1] = holderEntry(count and ${ARG.token} .. '.' .. number or ${ARG.token}, duration, ${ARG.weight})
  end
  store(key, table.concat(parts), math.max(ttl, duration))
  return placesLeft - (count or 1) * weight, count
end
`;

export const ACQUIRE = script(
  'with state',
  String.raw`
-- KEYS   the state, perhaps the ledger, then lock keys
-- ARGV   see ARG
-- reply  the first fence, if every key was granted
--        { fence, count }, if several leases were asked for. Each has "<token>.<number>".
--        { fence, 0 }, if the reader's lease will do
--        minus the milliseconds left, during a grace
--        else { fence, then for each busy key: its index from 0, recheck in, PTTL, 1 if resting,
--               how long a glance will do for a recheck }
local state
if #KEYS == FIRST or call('HLEN', KEYS[1]) > 1 then
  state = call('HMGET', KEYS[1], '\0fence', '\0grace', unpack(KEYS, FIRST))
else
  state = call('HMGET', KEYS[1], '\0fence')
end
${READ_CLOCK}
local graceEnds = state[2] and state[2] + 0 or 0
if ${ARG.grace} then
  ${LEDGER_SINCE}
  graceEnds = math.max(graceEnds, ledgerSince(${ARG.evictions}) + ${ARG.grace} * 1000)
end
if graceEnds > now then return -math.ceil((graceEnds - now) / 1000) end

local limit = ${ARG.limit} ~= '' and ${ARG.limit}
local noted = LEDGER and call('HMGET', LEDGER, unpack(KEYS, FIRST))
local note = LEDGER and string.format('%.0f ', now + ${ARG.duration} * 1000) .. ${ARG.token}
local notes = LEDGER and {}
local contended
for index = FIRST, #KEYS do
  if limit or state[index - FIRST + 3] or noted and noted[index - FIRST + 1]
    or not call('SET', KEYS[index], ${ARG.token}, 'NX', 'PX', ${ARG.duration}) then
    contended = contended or {}
    contended[#contended + 1] = index
  elseif notes then
    local at = #notes
    notes[at + 1], notes[at + 2] = KEYS[index], note
  end
end
if notes and notes[1] then call('HSET', LEDGER, unpack(notes)) end

local mark = state[1] and state[1] + 0 or 0
local fence = math.max(now, mark + 1, ${ARG.lowestFence} + 0)
local newMark = fence + ${ARG.fences} - 1
local upkeepIsDue = newMark - mark > newMark % ${UPKEEP_PERIOD * 1000}
if not contended then
  call('HSET', KEYS[1], '\0fence', string.format('%.0f', newMark))
  if not upkeepIsDue then return fence end
  -- On Cluster most grants find their slot cold, with nothing to sweep.
  if not LEDGER and newMark - now < 1000000 and (not state[1] or call('HLEN', KEYS[1]) == 1) then
    call('PEXPIRE', KEYS[1], '${STATE_LIFETIME}')
    return fence
  end
end

${LEASE_FUNCTIONS}
${QUEUE_FUNCTIONS}
local process, reply = processOf(${ARG.token}), { fence }
${TURN_DOWN}
${SHARE}
local granted, leases = #KEYS - FIRST + 1, nil
for _, index in ipairs(contended or {}) do
  local key, queue = KEYS[index], withoutVoidFront(state[index - FIRST + 3] or '')
  local value, ttl = look(key)
  local heldLimit, taken, longest = limitOf(value), 0, 0
  if heldLimit then value, taken, ttl, longest = tally(value) end
  if heldLimit and taken == 0 then value, ttl = false, -2 end
  local placesLeft = limit and limit ~= '0' and limit - taken or math.huge
  local hasRoom = ttl == -2 or limit and heldLimit == limit and placesLeft >= ${ARG.weight} + 0
  local _, _, barredUntil = entryOf(queue, '!' .. ${ARG.token})
  local isBarred = (barredUntil or 0) > now
  if hasRoom and not isBarred and (firstWaiter(queue) or process) == process then
    if limit then placesLeft, leases = share(key, value, longest, placesLeft) else store(key, ${ARG.token}, ${ARG.duration} + 0) end
    queue = withoutEntry(queue, process)
    if state[index - FIRST + 3] then writeQueue(key, queue) end
    if limit and placesLeft > 0 then wakeFirstWaiter(key, queue) end
  else
    granted = granted - 1
    turnDown(index, queue, value or '', ttl, hasRoom, not isBarred)
  end
end

if granted > 0 then call('HSET', KEYS[1], '\0fence', digits(newMark)) end
local stateLasts = #reply > 1 and call('PTTL', KEYS[1]) or -2
if granted > 0 and upkeepIsDue or stateLasts ~= -2 and stateLasts < ${STATE_LIFETIME - UPKEEP_PERIOD} then
  ${UPKEEP_FUNCTIONS}
  keepState()
  sweep(KEYS[1], '=(%d+)')
  if LEDGER then sweep(LEDGER, '%d+') end
  if state[2] then call('HDEL', KEYS[1], '\0grace') end
end
return leases and { fence, leases } or #reply == 1 and fence or reply
`,
);
