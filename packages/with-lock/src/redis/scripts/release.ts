import { script } from './script.js';
import { READ_CLOCK, RESTING_MARK, STATE_FUNCTIONS } from './state.js';

export const RELEASE = script(String.raw`
-- KEYS   the state, then lock keys
-- ARGV   milliseconds to keep the keys taken, then each key's token
-- reply  0 if every key had its token, else the indexes, from 0, of those that had not
-- It needs no memory, so it works on a Redis that is full.
local values = redis.call('MGET', unpack(KEYS, 2))
local ours, gone = {}, nil
for index = 2, #KEYS do
  if values[index - 1] == ARGV[index] then
    ours[#ours + 1] = KEYS[index]
  else
    gone = gone or {}
    gone[#gone + 1] = index - 2
  end
end
if #ours == 0 then return gone end

if ARGV[1] == '0' then
  redis.call('DEL', unpack(ours))
else
  for index = 2, #KEYS do
    if values[index - 1] == ARGV[index] then
      redis.call('PEXPIRE', KEYS[index], ARGV[1])
      redis.pcall('SET', KEYS[index], ARGV[index] .. '${RESTING_MARK}', 'PX', ARGV[1])
    end
  end
end

local queues = redis.call('HMGET', KEYS[1], unpack(ours))
local awaited = false
for index = 1, #ours do awaited = awaited or queues[index] end
if not awaited then return gone or 0 end

${READ_CLOCK}
${STATE_FUNCTIONS}
for index, key in ipairs(ours) do wakeFirstWaiter(key, readQueue(queues[index])) end
return gone or 0
`);
