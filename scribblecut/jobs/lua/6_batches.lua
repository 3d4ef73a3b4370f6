-- Batches. Items wait in a list, and become jobs only as workers are about to want them. The
-- caller whose items have had the least of the workers' time goes next, and its batches take turns.
--
-- An entry of `items` or `outcomes` is the item's id, a zero byte, a cause, a zero byte, a message.

local ITEM_BYTES = 100 -- charged for an item's id, for as long as its batch is kept
local MOST_BATCHES, MOST_FAILING = 100, 200
local MOST_COLLECTED, MOST_COLLECTED_BYTES = 1000, 16777216

local function describe(batch)
  local finished = batch.state == 'sealed' and tonumber(batch.ended) == tonumber(batch.fed)
  local state = finished and 'finished' or batch.state
  return {batch.id, batch.name, state, batch.fed, batch.ended, batch.failed}
end

local function add_outcome(batch, name, cause, message)
  local entry = name .. '\0' .. cause .. '\0' .. message
  redis.call('RPUSH', key('outcomes', batch.id), entry)
  add_to_total('left:' .. batch.route, -1)
  write(batch, {ended = batch.ended + 1, failed = batch.failed + (cause == '' and 0 or 1)})
  charge(batch, batch.bytes + #entry)
  expire(batch, batch.retention)
end

-- Make a job of the batch's next item, if the queue has fewer items than there are workers.
local function start_item(batch)
  local pool, workers = choose_pool(batch.route)
  local stored = tonumber(redis.call('HGET', key('usage'), 'bytes:' .. batch.caller))
  local short = redis.call('LLEN', key('queue', pool, 'items')) < workers
  -- An item that can have no worker becomes a job too, for the reaper to fail.
  local will_fail = workers == 0 and not may_wait(batch.route, 'items')
    and redis.call('SCARD', key('started', batch.id)) < MOST_FAILING
  -- A caller who is past its bytes is not collecting outcomes, so none are added.
  if not (short or will_fail) or stored > tonumber(batch.most_bytes) then return false end
  local entry = redis.call('LPOP', key('items', batch.id))
  local name = string.sub(entry, 1, string.find(entry, '\0', 1, true) - 1)
  write(batch, {started = batch.started + 1})
  write(batch, {unstarted_bytes = batch.unstarted_bytes - #entry})
  charge(batch, batch.bytes - #entry)
  -- Its id does not start with the caller's name, so no call for jobs can reach it.
  local job = {type = 'job', id = 'item-' .. batch.id .. '-' .. batch.started}
  redis.call('SET', key('request', job.id), string.sub(entry, #name + 3))
  redis.call('SADD', key('started', batch.id), job.id)
  open_job(job, #entry, {
    kind = 'item', class = 'items', format = batch.format, caller = batch.caller,
    route = batch.route, retention = 0, batch = batch.id, item = name, trace = batch.trace,
  })
  return true
end

local function start_item_of(caller)
  local turns = key('turns', caller)
  for _ = 1, redis.call('LLEN', turns) do
    local batch = read('batch', redis.call('LMOVE', turns, turns, 'LEFT', 'RIGHT'))
    if not batch or redis.call('EXISTS', key('items', batch.id)) == 0 then
      redis.call('RPOP', turns)
    elseif start_item(batch) then
      redis.call('ZINCRBY', key('turns'), 1, caller)
      return true
    end
  end
  if redis.call('EXISTS', turns) == 0 then redis.call('ZREM', key('turns'), caller) end
end

local function start_items()
  repeat
    local started = false
    for _, caller in ipairs(redis.call('ZRANGE', key('turns'), 0, -1)) do
      started = start_item_of(caller)
      if started then break end
    end
  until not started
end

function after_end.items(job)
  local batch = read('batch', job.batch)
  redis.call('SREM', key('started', job.batch), job.id)
  if job.started then
    redis.call('ZADD', key('turns'), 'XX', 'INCR', now - job.started, job.caller)
  end
  if batch and batch.state ~= 'cancelled' then
    add_outcome(batch, job.item, job.cause or '', redis.call('GET', key('result', job.id)) or '')
  end
  drop(job)
end

local function cancel_batch(batch)
  if batch.state ~= 'cancelled' then
    add_to_total('left:' .. batch.route, batch.ended - batch.fed)
  end
  write(batch, {state = 'cancelled'})
  for _, id in ipairs(redis.call('SMEMBERS', key('started', batch.id))) do
    local job = read('job', id)
    if job then end_job(job, 'cancelled', 'cancelled') end
  end
  redis.call('UNLINK', key('items', batch.id), key('names', batch.id))
  charge(batch, batch.bytes - batch.unstarted_bytes)
  write(batch, {unstarted_bytes = 0})
end

function release.batch(batch)
  cancel_batch(batch)
  redis.call('UNLINK', key('outcomes', batch.id))
  redis.call('LREM', key('batches', batch.caller), 0, batch.id)
end

local function for_batch(operation)
  return function()
    local batch = read('batch', args.id)
    if not batch then return {'no-batch'} end
    if not is_readable(batch.format) then return {'format'} end
    return operation(batch)
  end
end

function operations.create_batch()
  local batch = read('batch', args.id)
  if batch then
    return {batch.fingerprint == args.fingerprint and 'ok' or 'reused-key', describe(batch)}
  end
  local _, workers = choose_pool(args.route)
  if workers == 0 and not may_wait(args.route, 'items', true) then return {'stranded'} end
  if redis.call('LLEN', key('batches', args.caller)) >= MOST_BATCHES then
    return {'overloaded', 'batches', 'caller', MOST_BATCHES}
  end
  local refused = refusal('bytes', args.bytes + RECORD_BYTES)
  if refused then return refused end
  batch = create('batch', args.id)
  write(batch, {
    name = args.name, state = 'open', route = args.route, fingerprint = args.fingerprint,
    trace = args.trace,
    retention = args.retention, most_bytes = math.floor(1.25 * args.limits.bytes[1]),
    settings = redis.call('GET', key('staged', 'settings')),
    fed = 0, started = 0, ended = 0, failed = 0, collected = 0, unstarted_bytes = 0,
  })
  charge(batch, args.bytes + RECORD_BYTES)
  expire(batch, batch.retention)
  redis.call('RPUSH', key('batches', args.caller), batch.id)
  return {'ok', describe(batch)}
end

local function give_turns(batch)
  if not redis.call('LPOS', key('turns', batch.caller), batch.id) then
    redis.call('LPUSH', key('turns', batch.caller), batch.id)
  end
  -- A caller who comes late starts level with the others.
  local least = redis.call('ZRANGE', key('turns'), 0, 0, 'WITHSCORES')[2]
  redis.call('ZADD', key('turns'), 'NX', least or 0, batch.caller)
end

-- Each of `args.names` has its item staged under its number, from 1.
operations.feed_batch = for_batch(function(batch)
  local known = batch.fed - args.first
  if known < 0 then return {'gap'} end
  if known < #args.names then
    if batch.state ~= 'open' then return {'closed'} end
    local refused = refusal('bytes', args.bytes + ITEM_BYTES * #args.names)
    if refused then return refused end
  end
  if args.trial then return {'ok'} end
  local bytes = 0
  for i = known + 1, #args.names do
    local name = args.names[i]
    if redis.call('SADD', key('names', batch.id), string.sub(redis.sha1hex(name), 1, 24)) == 0 then
      add_outcome(batch, name, 'repeated-id', '')
    else
      local entry = name .. '\0\0' .. redis.call('GET', key('staged', i))
      redis.call('RPUSH', key('items', batch.id), entry)
      bytes = bytes + #entry
    end
  end
  local fed = math.max(batch.fed, args.first + #args.names)
  charge(batch, batch.bytes + bytes + ITEM_BYTES * (fed - batch.fed))
  add_to_total('left:' .. batch.route, fed - batch.fed)
  write(batch, {fed = fed, unstarted_bytes = batch.unstarted_bytes + bytes})
  if args.seal and batch.state == 'open' then
    write(batch, {state = 'sealed'})
    redis.call('UNLINK', key('names', batch.id))
  end
  expire(batch, batch.retention)
  give_turns(batch)
  start_items()
  return {'ok', describe(batch)}
end)

operations.read_batch = for_batch(function(batch)
  return {'ok', describe(batch)}
end)

operations.cancel_batch = for_batch(function(batch)
  if describe(batch)[3] ~= 'finished' then cancel_batch(batch) end
  return {'ok', describe(batch)}
end)

operations.collect_batch = for_batch(function(batch)
  local list, done = key('outcomes', batch.id), args.collected - batch.collected
  if done < 0 or args.collected > tonumber(batch.ended) then return {'cursor'} end
  if done > 0 then
    local bytes = batch.bytes
    for _ = 1, done do bytes = bytes - #redis.call('LPOP', list) end
    charge(batch, bytes)
    write(batch, {collected = args.collected})
    expire(batch, batch.retention)
  end
  local entries, bytes = {}, 0
  for i = 1, math.min(redis.call('LLEN', list), MOST_COLLECTED) do
    entries[i] = redis.call('LINDEX', list, i - 1)
    bytes = bytes + #entries[i]
    if bytes > MOST_COLLECTED_BYTES then break end
  end
  return {'ok', describe(batch), entries, batch.route}
end)

function operations.list_batches()
  local reply = {'ok'}
  for _, id in ipairs(redis.call('LRANGE', key('batches', args.caller), 0, -1)) do
    local batch = read('batch', id)
    if batch then reply[#reply + 1] = describe(batch) end
  end
  return reply
end
