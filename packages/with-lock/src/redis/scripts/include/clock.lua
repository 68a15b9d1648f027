-- Times are microseconds on this clock. Durations are milliseconds.
local time = call('TIME')
local now = time[1] * 1000000 + time[2]
