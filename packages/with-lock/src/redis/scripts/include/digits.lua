-- Lua's own conversion loses digits from 1e14.
local function digits(number) return string.format('%.0f', number) end
