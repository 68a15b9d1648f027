-- Tells whether a script may publish on a channel. Some services allow that only in its keys' slot.
--
-- KEYS   any key of ours, which is not touched
-- reply  1 if it may, else 0
local channel = ARGV[1]
return type(redis.pcall('PUBLISH', channel, '')) == 'number' and 1 or 0
