-- What the ledger remembers of its replicas and its primary. It is replicated like all the rest, so
-- a replica that is promoted knows that it should have others, and that it was not the primary.

-- A replica that has just left may have been promoted, while the others still confirm our writes.
-- Those would be lost, so it is still awaited for this long.
local LEAVING_SECONDS = 10

local function replicas_now()
  local info = redis.pcall('INFO', 'replication')
  if type(info) ~= 'string' then return {addresses = {}} end  -- this user may not ask
  local addresses = {}
  for address, lag in info:gmatch('(ip=[^,]*,port=%d+),state=online,offset=%d+,lag=(%d+)') do
    -- One that is cut off stays online for a minute. A healthy one answers every second.
    if tonumber(lag) <= 10 then addresses[#addresses + 1] = address end
  end
  -- The id names one unbroken history of writes. It changes at a promotion and at a restart.
  local primary = info:match('master_replid:(%x+)')
  return {primary = primary, addresses = addresses, in_touch = #addresses}
end

-- How many have just left. By address, since another may have joined meanwhile.
local function note_leavers(known, addresses, news)
  local present, leavers = {}, 0
  for _, address in ipairs(addresses) do present[address] = (present[address] or 0) + 1 end
  for address in (known.lately or ''):gmatch('%S+') do
    present[address] = (present[address] or 0) - 1  -- behind a proxy, several can share one
    if present[address] < 0 then leavers = leavers + 1 end
  end
  local overdue = known.left_at and now > known.left_at + LEAVING_SECONDS
  if leavers > 0 and not (overdue or news.changed_at) then
    if not known.left_at then news.left_at = now end
    return leavers
  end
  local lately = table.concat(addresses, ' ')
  if lately ~= (known.lately or '') or known.left_at then news.lately, news.left_at = lately, '' end
  return 0
end

-- Brings the record up to date, and gives it, with how many replicas are `awaited`. For a Redis
-- that never had one, it stays empty.
local function note_replication()
  local name, seen, news = key('replication'), replicas_now(), {}
  local known = load(name)
  local in_touch = seen.in_touch or 0
  if in_touch > tonumber(known.replicas or 0) then news.replicas = in_touch end
  local had_replicas = (news.replicas or known.replicas) ~= nil
  if had_replicas and seen.primary and seen.primary ~= known.primary then
    news.primary = seen.primary
    if known.primary then news.changed_at, news.took_over_at = now, '' end
  end
  local leavers = note_leavers(known, seen.addresses, news)
  local waits = known.wait == 'always' or (had_replicas and known.wait ~= 'never')
  local alone = waits and had_replicas and seen.in_touch == 0
  -- The old primary may go on confirming writes until its last replica has come over to this one.
  if not alone and (news.changed_at or (known.changed_at and not known.took_over_at)) then
    news.took_over_at = now
  end
  store(name, news)
  for field, value in pairs(news) do known[field] = value ~= '' and value or nil end
  known.in_touch, known.alone = seen.in_touch, alone
  known.awaited = waits and math.max(in_touch + leavers, 1) or 0
  return known
end
