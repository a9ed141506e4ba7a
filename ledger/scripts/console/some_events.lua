-- The events of a run as a whole, and those of some of its operations.
-- takes: run, operations
-- replies: {events}, each an id and the event as it is stored

local wanted, events = {}, {}
for _, op in ipairs(args.operations) do wanted[op] = true end
local stored = redis.call('LRANGE', key('events', args.run), 0, -1)
for id, text in ipairs(stored) do
  -- Inside a text the quotes are escaped, so this finds only the field.
  local _, last = text:find('"operation":"', 1, true)
  if not last or wanted[text:match('^[^"]*', last + 1)] then events[#events + 1] = {id, text} end
end
return reply({events = events})
