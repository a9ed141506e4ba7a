-- Who owns which cloud object. ownership.py describes the changes.

local function in_no_account(estate) return estate:match('^[^/]*') .. '/-' end

-- Where an object's owner is kept. All accounts share that place for an object that is in none.
local function home_of(estate, object)
  return object:sub(1, 2) == '-/' and in_no_account(estate) or estate
end

local function owner_of(estate, object)
  local stored = redis.call('HGET', key('owners', home_of(estate, object)), object)
  local owner = stored and cjson.decode(stored) or nil
  if owner then owner.estate = owner.estate or estate end
  return owner
end

local function contents_of(estate, container)
  return redis.call('SUNION', key('within', estate, container),
    key('within', in_no_account(estate), container))
end

-- The refusal for an object of this owner. ownership.py names another account's stack likewise.
local function owned(estate, object, owner)
  local near = owner.estate == estate or owner.estate == in_no_account(estate)
  local stack = near and owner.stack or owner.stack .. ' --account ' .. owner.estate:match('/(.*)')
  return {refusal = 'owned', key = object, stack = stack, address = owner.address}
end

-- While a list of changes is made: each resource's objects, by hash and address. One may have
-- thousands, so they are decoded and stored once, and not for each change.
local unsaved

local function objects_of(estate, stack, address)
  local name = key('objects', estate, stack)
  local changed = unsaved and unsaved[name] and unsaved[name][address]
  return changed or cjson.decode(redis.call('HGET', name, address) or '{}')
end

local function save_objects(name, address, objects)
  store(name, {[address] = next(objects) and cjson.encode(objects) or ''})
end

local function set_object(estate, stack, address, object, id)
  local name, objects = key('objects', estate, stack), objects_of(estate, stack, address)
  local old = objects[object]
  objects[object] = id
  if unsaved then
    unsaved[name] = unsaved[name] or {}
    unsaved[name][address] = objects
  else
    save_objects(name, address, objects)
  end
  return old, next(objects) == nil
end

local function leave_containers(estate, object, owner)
  for _, container in ipairs(owner.within) do
    redis.call('SREM', key('within', home_of(estate, object), container), object)
  end
end

local disown

local function disown_contents(estate, container)
  for _, object in ipairs(contents_of(estate, container)) do
    local owner, was_last = disown(estate, object, true)
    if was_last then
      redis.call('HDEL', key('resources', owner.estate, owner.stack), owner.address)
    end
  end
end

function disown(estate, object, gone)
  local owner = owner_of(estate, object)
  if not owner then return end
  redis.call('HDEL', key('owners', home_of(estate, object)), object)
  leave_containers(estate, object, owner)
  local id, was_last = set_object(owner.estate, owner.stack, owner.address, object, nil)
  if gone then
    disown_contents(estate, object)
    if id and id ~= '' then
      disown_contents(estate, id)
      redis.call('DEL', key('asleep', estate, id))
    end
  end
  return owner, was_last
end

local function own(estate, stack, address, object, id, within)
  local before = owner_of(estate, object)
  if before then leave_containers(estate, object, before) end
  local home = home_of(estate, object)
  redis.call('HSET', key('owners', home), object, cjson.encode({stack = stack, address = address,
    within = within, estate = object:sub(1, 2) == '-/' and estate or nil}))
  for _, container in ipairs(within) do
    redis.call('SADD', key('within', home, container), object)
  end
  set_object(estate, stack, address, object, id)
end

local function drop(estate, stack, address)
  for object in pairs(objects_of(estate, stack, address)) do disown(estate, object, false) end
  redis.call('HDEL', key('resources', estate, stack), address)
end

local function move(estate, stack, from, to)
  for object, id in pairs(objects_of(estate, stack, from)) do
    own(estate, stack, to, object, id, owner_of(estate, object).within)
    set_object(estate, stack, from, object, nil)
  end
  local record = redis.call('HGET', key('resources', estate, stack), from)
  if record then redis.call('HSET', key('resources', estate, stack), to, record) end
  redis.call('HDEL', key('resources', estate, stack), from)
end

local function hand_over(estate, stack, object, to)
  local owner = owner_of(estate, object)
  if not owner or owner.stack ~= stack or owner.estate ~= estate then return end
  local id = set_object(estate, stack, owner.address, object, nil)
  own(estate, stack, to, object, id, owner.within)
end

local function bring(estate, stack)
  local from = in_no_account(estate)
  for address in pairs(load(key('objects', from, stack))) do
    for object, id in pairs(objects_of(from, stack, address)) do
      own(estate, stack, address, object, id, disown(from, object, false).within)
    end
  end
  store(key('resources', estate, stack), load(key('resources', from, stack)))
  redis.call('DEL', key('resources', from, stack))
  redis.call('HDEL', key('stacks', from), stack)
  redis.call('SADD', key('estates'), estate)
end

local function rival_for(estate, stack, address, object)
  local owner = owner_of(estate, object)
  if owner and (owner.estate ~= estate or owner.stack ~= stack or owner.address ~= address) then
    return owned(estate, object, owner)
  end
end

-- An open write claims its key too: what it makes must have somewhere to be recorded.
local function writer_of(estate, stack, object)
  local holder = redis.call('HGET', key('intents', home_of(estate, object)), object)
  local op = holder and pick(key('op', holder:match('^(.+)/(.+)$')), 'stack', 'address')
  if not op then return end
  op.estate = redis.call('HGET', key('run', holder:match('^(.+)/')), 'estate')
  local same = op.stack == stack and (op.estate == estate or op.estate == in_no_account(estate))
  if not same then return owned(estate, object, op) end
end

-- Asked before anything is written, because a script cannot be rolled back. The planner checks the
-- same, to give an early and friendly error; only this check is atomic.
local function first_rival(estate, stack, changes)
  for _, change in ipairs(changes) do
    local rival = change.type == 'own' and (rival_for(estate, stack, change.address, change.key)
      or not owner_of(estate, change.key) and writer_of(estate, stack, change.key))
    if rival then return rival end
  end
end

local function change_ownership(estate, stack, changes)
  unsaved = {}
  for _, change in ipairs(changes) do
    if change.type == 'record' then
      redis.call('HSET', key('resources', estate, stack), change.address, change.record)
      redis.call('HSETNX', key('stacks', estate), stack, '{}')
      redis.call('SADD', key('estates'), estate)
    elseif change.type == 'own' then
      own(estate, stack, change.address, change.key, change.id, change.within)
    elseif change.type == 'disown' then
      local owner = owner_of(estate, change.key)
      local ours = owner and owner.stack == stack and owner.estate == estate
      if ours then disown(estate, change.key, change.gone) end
    elseif change.type == 'drop' then
      drop(estate, stack, change.address)
    elseif change.type == 'bring' then
      bring(estate, stack)
    elseif change.type == 'sleepers' then
      local name = key('asleep', estate, change.cluster)
      redis.call('DEL', name)
      for object, sleeper in pairs(change.sleepers) do redis.call('HSET', name, object, sleeper) end
    elseif change.type == 'move' then
      move(estate, stack, change.address, change.to)
    elseif change.type == 'hand_over' then
      hand_over(estate, stack, change.key, change.to)
    end
  end
  for name, resources in pairs(unsaved) do
    for address, objects in pairs(resources) do save_objects(name, address, objects) end
  end
  unsaved = nil
end
