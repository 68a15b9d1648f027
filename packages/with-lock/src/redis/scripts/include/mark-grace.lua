--#include keep-state

-- Puts the end of a grace in the state. Apps that have their own grace turned off, or have yet to
-- notice the loss, heed it there.
local function markGrace(roll)
  local isLong = roll.isLoss and not roll.isOpen and roll.graceEnds > ms
  local ends = isLong and roll.graceEnds or 0
  if ends == roll.markedUntil then return end
  call('HDEL', STATE, '\0grace')
  if isLong then
    call('HSET', STATE, '\0grace', digits(ends * 1000))
    keepState()
  end
  roll.markedUntil = ends
end
