-- The ledger's format. A worker reads it only as it starts, so it never rises under an older one.

-- The workers that do not read `format`: those that live, and whether any other is still listed.
local function older_workers(format)
  local names, silent = {}, false
  for field, stored in pairs(load(key('workers'))) do
    local worker = cjson.decode(stored)
    if tonumber(redis.call('GET', key('worker-format', worker.name)) or 1) < format then
      if worker.alive_until < now then
        silent = true
      elseif field == worker.name then
        names[#names + 1] = worker.name
      end
    end
  end
  table.sort(names)
  return names, silent
end

local function stored_format() return tonumber(redis.call('GET', key('format')) or 0) end

local function raise_format(format)
  if stored_format() < format then redis.call('SET', key('format'), format) end
end
