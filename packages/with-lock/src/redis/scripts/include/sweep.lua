--#include clock
--#include sample

-- Deletes the fields whose times have all passed. It samples, and goes on while it finds any.
local function sweep(hash, timePattern)
  local FIRST_SAMPLE, FURTHER_SAMPLE, MOST_SAMPLES = 50, 1000, 15
  for round = 1, MOST_SAMPLES do
    local fields = sample(hash, round == 1 and FIRST_SAMPLE or FURTHER_SAMPLE)
    local dead = {}
    for index = 1, #fields, 2 do
      local isLive = string.byte(fields[index]) == 0
      for ends in string.gmatch(isLive and '' or fields[index + 1], timePattern) do
        isLive = ends - now > 0
        if isLive or hash == BACKUP then break end
      end
      if not isLive then dead[#dead + 1] = fields[index] end
    end
    if #dead == 0 then return end
    call('HDEL', hash, unpack(dead))
  end
end
