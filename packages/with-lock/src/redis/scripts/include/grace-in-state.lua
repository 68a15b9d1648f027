--#include keep-state

-- Copies the end of a grace to the state, where each grant checks it. That also stops apps that
-- have their own grace turned off, or have yet to notice the loss.
local function copyGraceToState(list)
  local isInGrace = list.showsEarlierUse and not list.isComplete and list.graceEnds > ms
  local ends = isInGrace and list.graceEnds or 0
  if ends == list.graceEndsInState then return end
  call('HDEL', STATE, '\0grace')
  if isInGrace then
    call('HSET', STATE, '\0grace', digits(ends * 1000))
    keepState()
  end
  list.graceEndsInState = ends
end
