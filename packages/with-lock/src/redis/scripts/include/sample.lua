--#include clock

-- About that many fields of a hash, each followed by its value. All of them, if it has no more.
local function sample(hash, count)
  local fields = redis.pcall('HRANDFIELD', hash, count, 'WITHVALUES')
  if not fields.err then return fields end

  -- Redis 6.0 has no HRANDFIELD. A scan can start anywhere.
  local isAll = count >= call('HLEN', hash)
  local cursor = isAll and '0' or time[2]
  fields = {}
  repeat
    local page = call('HSCAN', hash, cursor, 'COUNT', math.max(count, 1))
    cursor = page[1]
    for _, item in ipairs(page[2]) do fields[#fields + 1] = item end
  until cursor == '0' or not isAll
  return fields
end
