import { CLOCK_AND_LEASES } from './lease-functions.js';
import { UPKEEP_FUNCTIONS } from './queue-functions.js';
import { script } from './script.js';

export const RESUME = script(
  'with state',
  String.raw`
-- KEYS   the state, the ledger, then one lock key
-- ARGV   the ticket's value, the token, duration, lowest fence, "1" if this process notes its leases.
--        An empty token only asks how long the ticket lasts.
-- reply  the fence, or { the ticket's PTTL }, or minus the milliseconds left of a grace.
--        If the key is not the ticket's: the token of a running lease that has it alone, or "".
-- A repeat with the same token succeeds again.
${CLOCK_AND_LEASES}
${UPKEEP_FUNCTIONS}
local state = call('HMGET', KEYS[1], '\0fence', '\0grace')
if state[2] and state[2] - now > 0 then return -math.ceil((state[2] - now) / 1000) end
local value, ttl = look(KEYS[FIRST])
if value ~= ARGV[1] and (value ~= ARGV[2] or value == '') then
  return value and processOf(value) and not isResting(value) and value or ''
end
if ARGV[2] == '' then return { ttl } end
local fence = math.max(now, (state[1] or 0) + 1, ARGV[4] + 0)
call('HSET', KEYS[1], '\0fence', digits(fence))
keepState()
store(KEYS[FIRST], ARGV[2], ARGV[3] + 0)
-- Just after a change of policy, only some processes do. A note left here would let the ticket work again.
if ARGV[5] ~= '1' then call('HDEL', LEDGER, KEYS[FIRST]) end
return fence
`,
);
