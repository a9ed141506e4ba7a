-- Put before every script. ARGV[1] is the time, or empty for Redis's own; ARGV[2] is the
-- arguments as JSON. A script answers with JSON. keys.py lists the keys, and explains their terms.
--
-- In a script's header, `name?` is optional. LEASE stands for the arguments run, op and token, and
-- the reply {refusal = 'fenced'} if that lease is lost. TARGET is lane, estate and account.

local args = cjson.decode(ARGV[2])
local now = tonumber(ARGV[1])
if not now then
  local time = redis.call('TIME')
  now = time[1] + math.floor(time[2] / 1000) / 1000
end

local function key(...) return 'moorage:' .. table.concat({...}, ':') end
local reply = cjson.encode

local function load(name)
  local flat, fields = redis.call('HGETALL', name), {}
  for i = 1, #flat, 2 do fields[flat[i]] = flat[i + 1] end
  return fields
end

local function pick(name, ...)
  local names, fields = {...}, {}
  for i, value in ipairs(redis.call('HMGET', name, ...)) do fields[names[i]] = value or nil end
  return fields
end

-- An empty value removes the field.
local function store(name, fields)
  local set, unset = {}, {}
  for field, value in pairs(fields) do
    if value == '' then
      unset[#unset + 1] = field
    else
      set[#set + 1] = field
      set[#set + 1] = value
    end
  end
  if #set > 0 then redis.call('HSET', name, unpack(set)) end
  if #unset > 0 then redis.call('HDEL', name, unpack(unset)) end
end
