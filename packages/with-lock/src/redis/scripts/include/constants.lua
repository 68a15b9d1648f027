-- What both the scripts and the TypeScript need. The build exports each. Durations are milliseconds.

-- How many fences a grant reserves, unless it is told otherwise.
local USUAL_FENCES = 4
-- How often the first waiter asks when the release won't wake it.
local POLL_INTERVAL = 50
-- A process near the front of a queue is passed over when it has not asked for this long.
local SHORTEST_PLACE = 1000
-- A process further back keeps its place longer, so that it need not ask as often: a millisecond
-- for each byte of the queue before it, up to this.
local LONGEST_PLACE = 20000
-- No grace ends sooner, so any app may go this long without a confirmation. It is the whole grace of
-- an empty server where NODE_ENV is test.
local SHORTEST_GRACE = 1000
-- The default restartGrace. A grace lasts at least this long if no app remembers who used the
-- server.
local DEFAULT_GRACE = 10000
