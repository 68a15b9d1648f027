-- The head of a member list is JSON in its field \0head. It has the fields of a NewList
-- (history/messages.ts), and these:
--
--   name, began, seen     a random name, when it was made, and its latest heartbeat
--   version, count        of its apps. Once it is complete, the version rises as they come and go.
--   longestGrace, oldest  among those apps, the longest restartGrace and the lowest `joined`
--   recountAt             no entry expires before this
--   isComplete            it has every app that may hold a lease
--   acknowledgedVersion   the apps that had joined by this version are acknowledged
--   acknowledger          the latest acknowledged app to send a heartbeat
--   agreedGrace           the longest grace that every app's memory has. It may rise at agreedAt.
--   backupSince           the lease backup's \0since when the list was made
--   mayEvict, mayTake     what the server may evict, as INFO last said
--   shape, reshardedAt    how a Cluster's slots are divided, and when that changed
--
-- These serve its grace:
--
--   former                the name of the list that the apps remember
--   rememberedGrace       the longestGrace that they remember
--   formerVersion         the newest version that they remember, which had formerCount apps
--   checkIns              how many have checked in. The first of their memories expires at checkInsEnd.
--   graceEnds             unless it has endedEarly
--   graceEndsInState      what was last copied to the state's \0grace
--   completeAt            from then on, no app that is missing can hold a lease

-- Processes of other releases share the head, so these fields keep their stored names.
local STORED_AS = {
  acknowledgedVersion = 'vouched',
  acknowledger = 'voucher',
  agreedGrace = 'agreed',
  awaitsFormerApps = 'followsApps',
  backupSince = 'ledger',
  completeAt = 'wholeEnds',
  graceEndsInState = 'markedUntil',
  hasNoGrace = 'isWaived',
  hasTestGrace = 'isBrief',
  isComplete = 'isOpen',
  longestGrace = 'longest',
  rememberedGrace = 'told',
  showsEarlierUse = 'isLoss',
}

local function readHead(text)
  local list = cjson.decode(text)
  for name, storedName in pairs(STORED_AS) do list[name], list[storedName] = list[storedName], nil end
  return list
end

local function headText(list)
  local head = {}
  for name, value in pairs(list) do head[STORED_AS[name] or name] = value end
  return cjson.encode(head)
end
