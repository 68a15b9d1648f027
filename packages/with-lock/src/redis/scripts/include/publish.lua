-- Sends a message to a process. A user without pub/sub rights gets an error here, and its waiters poll.
local function publish(process, message)
  -- The prefix is all that comes before the NUL in the name of a hash of ours.
  if process then redis.pcall('PUBLISH', string.match(KEYS[1], '^%Z*') .. process, message) end
end
