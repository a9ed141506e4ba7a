-- Read a cloud's approval rules, after adding those of one configuration file.
-- mode `add` adds them. `add_once` does so only for a file that this ledger has never seen, so
-- that a process with a stale file does not undo a loosening. `replace` is that loosening.
-- takes: cloud, rules, expiry, digest, mode, by, lane?, notice?
-- replies: {rules, version, expiry?}
-- uses: history

local name = key('rules', args.cloud)
local stored = load(name)
local seen = 'seen:' .. args.digest

if args.mode == 'replace' or (#args.rules > 0 and (args.mode == 'add' or not stored[seen])) then
  local added, removed, wanted = {}, {}, {}
  for _, rule in ipairs(args.rules) do
    wanted['rule:' .. rule] = true
    if redis.call('HSETNX', name, 'rule:' .. rule, 1) == 1 then added[#added + 1] = rule end
  end
  for field in pairs(stored) do
    if args.mode == 'replace' and field:find('^rule:') and not wanted[field] then
      redis.call('HDEL', name, field)
      removed[#removed + 1] = field:sub(#'rule:' + 1)
    end
  end
  local before = tonumber(stored.expiry)
  local expiry = args.mode == 'replace' and args.expiry or math.min(args.expiry, before or math.huge)
  store(name, {expiry = #args.rules > 0 and expiry or '', [seen] = 1})
  if #added > 0 or #removed > 0 or (before and before ~= expiry) then
    redis.call('HINCRBY', name, 'version', 1)
    redis.call('RPUSH', key('rule-changes', args.cloud), cjson.encode(
      {at = now, by = args.by, added = added, removed = removed, expiry = expiry}))
    if args.notice then announce(args.lane, 'notice', args.notice) end
  end
  stored = load(name)
end

local rules = {}
for field in pairs(stored) do
  if field:find('^rule:') then rules[#rules + 1] = field:sub(#'rule:' + 1) end
end
return reply({rules = rules, expiry = tonumber(stored.expiry), version = stored.version or '0'})
