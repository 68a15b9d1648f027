-- The state is the hash of a slot. Its fields:
--
--   \0fence      the highest fence reserved so far. It is always there, so a hash with one field
--                has no queue and no grace.
--   \0grace      nothing is granted before this time
--   <lock key>   the key's queue
local STATE = KEYS[1]
-- How long the hash outlives the highest fence, the grace and the last upkeep.
local STATE_LIFETIME = 40000
