-- What the ledger remembers of its replicas and its primary. It is replicated like all the rest, so
-- a replica that is promoted knows that it should have others, and that it was not the primary.

-- A replica that has just left may have been promoted, while the others still confirm our writes.
-- Those would be lost, so it is still awaited for this long.
local LEAVING_SECONDS = 10

local function replicas_now()
  local info = redis.pcall('INFO', 'replication')
  if type(info) ~= 'string' then return {} end  -- this user may not ask
  -- The id names one unbroken history of writes. It changes at a promotion and at a restart.
  local seen = {primary = info:match('master_replid:(%x+)'), in_touch = 0}
  for lag in info:gmatch('state=online,offset=%d+,lag=(%d+)') do
    -- One that is cut off stays online for a minute. A healthy one answers every second.
    if tonumber(lag) <= 10 then seen.in_touch = seen.in_touch + 1 end
  end
  return seen
end

local function note_leavers(known, in_touch, news)
  local lately = tonumber(known.lately or 0)
  local gone = known.left_at and now > known.left_at + LEAVING_SECONDS
  if in_touch >= lately or gone or news.changed_at then
    if in_touch ~= lately or known.left_at then news.lately, news.left_at = in_touch, '' end
  elseif not known.left_at then
    news.left_at = now
  end
  return news.lately or lately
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
  local lately = note_leavers(known, in_touch, news)
  local waits = known.wait == 'always' or (had_replicas and known.wait ~= 'never')
  local alone = waits and had_replicas and seen.in_touch == 0
  -- The old primary may go on confirming writes until its last replica has come over to this one.
  if not alone and (news.changed_at or (known.changed_at and not known.took_over_at)) then
    news.took_over_at = now
  end
  store(name, news)
  for field, value in pairs(news) do known[field] = value ~= '' and value or nil end
  known.in_touch, known.alone = seen.in_touch, alone
  known.awaited = waits and math.max(lately, 1) or 0
  return known
end
