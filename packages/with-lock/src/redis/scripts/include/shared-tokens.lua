--#include shared

-- The tokens of the leases on a key that is held.
local function tokensOf(value)
  if not limitOf(value) then return { value } end
  local tokens = {}
  for token in string.gmatch(countPermits(value), '(%S+)=') do tokens[#tokens + 1] = token end
  return tokens
end
