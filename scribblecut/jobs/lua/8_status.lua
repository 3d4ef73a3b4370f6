-- How things stand, for readiness, metrics and `scribblecut status`.

local function describe_workers(device)
  local busy, workers = {}, {}
  for _, id in ipairs(redis.call('ZRANGE', key('running'), 0, -1)) do
    busy[redis.call('HGET', key('job', id), 'worker') or ''] = true
  end
  for _, name in ipairs(redis.call('ZRANGEBYSCORE', key('workers', device), now, '+inf')) do
    workers[name] = {busy = busy[name] or false, address = redis.call('HGET', key('addresses'), name) or ''}
  end
  return workers
end

local function describe_queue(device, class)
  local ages = key('ages', device, class)
  local oldest = redis.call('ZRANGE', ages, 0, 0, 'WITHSCORES')[2] or now
  return {waiting = redis.call('ZCARD', ages), oldest_seconds = (now - oldest) / 1000}
end

function operations.status()
  local devices, totals, flat = {}, {}, redis.call('HGETALL', key('totals'))
  for _, device in ipairs(args.devices) do
    local queues = {}
    for _, class in ipairs(CLASSES) do queues[class] = describe_queue(device, class) end
    devices[device] = {workers = describe_workers(device), queues = queues, items_left = 0}
  end
  for i = 1, #flat, 2 do
    local route = string.match(flat[i], '^left:(.*)')
    local device = route and devices[choose_device(route)]
    if device then device.items_left = device.items_left + flat[i + 1] end
    if not route then totals[flat[i]] = tonumber(flat[i + 1]) end
  end
  return cjson.encode({devices = devices, totals = totals})
end
