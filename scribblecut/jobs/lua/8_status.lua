-- The live workers and the waiting jobs, for readiness, metrics and `scribblecut status`.

local function describe_workers(pool)
  local busy, workers = {}, {}
  for _, id in ipairs(redis.call('ZRANGE', key('running'), 0, -1)) do
    busy[redis.call('HGET', key('job', id), 'worker') or ''] = true
  end
  for _, name in ipairs(redis.call('ZRANGEBYSCORE', key('workers', pool), now, '+inf')) do
    local address = redis.call('HGET', key('addresses'), name) or ''
    workers[name] = {busy = busy[name] or false, address = address}
  end
  return workers
end

local function describe_queue(pool, class)
  local ages = key('ages', pool, class)
  local oldest = redis.call('ZRANGE', ages, 0, 0, 'WITHSCORES')[2] or now
  return {waiting = redis.call('ZCARD', ages), oldest_seconds = (now - oldest) / 1000}
end

function operations.status()
  local devices, totals, flat = {}, {}, redis.call('HGETALL', key('totals'))
  for _, pool in ipairs(args.pools) do
    local queues = {}
    for _, class in ipairs(CLASSES) do queues[class] = describe_queue(pool, class) end
    devices[pool] = {workers = describe_workers(pool), queues = queues, items_left = 0}
  end
  for i = 1, #flat, 2 do
    local route = string.match(flat[i], '^left:(.*)')
    local pool = route and devices[choose_pool(route)]
    if pool then pool.items_left = pool.items_left + flat[i + 1] end
    if not route then totals[flat[i]] = tonumber(flat[i + 1]) end
  end
  return cjson.encode({devices = devices, totals = totals})
end
