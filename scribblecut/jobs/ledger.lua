-- Every change to the ledger. Redis runs a script atomically, and all times are its own clock's,
-- so any number of gateways and workers may call these at once.
-- ARGV: the key prefix, the operation, then its arguments. Times are in milliseconds.

local prefix = ARGV[1]
local clock = redis.call('TIME')
local now = clock[1] * 1000 + clock[2] / 1000
local BATCH = 200
local LARGEST_NOTICE = 32768 -- bytes of a result that travel with the news of it

local function key(...)
  return prefix .. table.concat({...}, ':')
end

local function live_workers(queue)
  return redis.call('ZRANGEBYSCORE', key('workers', queue), now, '+inf')
end

local function has_worker(queue)
  return redis.call('ZCOUNT', key('workers', queue), now, '+inf') > 0
end

local function due(set, time)
  return redis.call('ZRANGEBYSCORE', set, '-inf', time, 'LIMIT', 0, BATCH)
end

local function unlist(id)
  local queue = redis.call('HGET', key('job', id), 'queue')
  if queue then redis.call('ZREM', key('waiting', queue), id) end
  redis.call('ZREM', key('running'), id)
end

-- A task message in Celery's protocol 2. Pushing it here, in the step that queues the job, saves a
-- round trip and a disk sync.
local function deliver(id, queue)
  redis.call('LPUSH', key('queue', queue), cjson.encode({
    body = '[[' .. cjson.encode(id) .. '], {}, {}]',
    ['content-type'] = 'application/json',
    ['content-encoding'] = 'utf-8',
    headers = {lang = 'py', task = 'scribblecut.run_job', id = id},
    properties = {
      delivery_tag = id .. clock[1] .. clock[2],
      delivery_info = {exchange = '', routing_key = key('queue', queue)},
    },
  }))
end

-- Put a job on the first queue of its route that has a live worker, and return that queue.
local function enqueue(id, route, resend_after)
  for queue in string.gmatch(route, '%S+') do
    if has_worker(queue) then
      unlist(id)
      redis.call('HSET', key('job', id), 'state', 'queued', 'queue', queue)
      redis.call('ZADD', key('waiting', queue), now + resend_after, id)
      deliver(id, queue)
      return queue
    end
  end
  return false
end

local function settle(id, retention, ...)
  unlist(id)
  redis.call('HSET', key('job', id), ...)
  redis.call('UNLINK', key('request', id))
  redis.call('PEXPIRE', key('job', id), retention)
  redis.call('PEXPIRE', key('result', id), retention)
  local small = redis.call('STRLEN', key('result', id)) <= LARGEST_NOTICE
  local result = small and redis.call('GET', key('result', id))
  redis.call('PUBLISH', key('finished'), id .. ' ' .. (result or ''))
end

local function holds(id, attempt)
  local job = redis.call('HMGET', key('job', id), 'state', 'attempt')
  return job[1] == 'running' and job[2] == attempt
end

local operations = {}

function operations.forget(id)
  unlist(id)
  redis.call('UNLINK', key('job', id), key('request', id), key('result', id))
end

-- The caller writes the request in the same transaction: large values are slow through Lua.
function operations.accept(id, format, route, lease)
  local queue = enqueue(id, route, lease)
  if queue then
    redis.call('HSET', key('job', id),
      'format', format, 'route', route, 'attempt', 0, 'resends', 0, 'accepted', now)
  else
    operations.forget(id)
  end
  return queue
end

function operations.claim(id, worker, queue, lease)
  local job = redis.call('HMGET', key('job', id), 'state', 'queue', 'format', 'accepted')
  if job[1] ~= 'queued' or job[2] ~= queue then return false end
  unlist(id)
  redis.call('HSET', key('job', id), 'state', 'running', 'worker', worker, 'resends', 0)
  redis.call('ZADD', key('running'), now + lease, id)
  return {redis.call('HINCRBY', key('job', id), 'attempt', 1), job[3], tostring(now - job[4])}
end

-- The caller stages the result in the same transaction.
function operations.commit(id, attempt, retention)
  if not holds(id, attempt) then
    redis.call('UNLINK', key('staged'))
    return false
  end
  redis.call('RENAME', key('staged'), key('result', id))
  settle(id, retention, 'state', 'done')
  return true
end

function operations.fail(id, attempt, retention, reason, message)
  if not holds(id, attempt) then return false end
  settle(id, retention, 'state', 'failed', 'reason', reason, 'message', message)
  return true
end

-- An empty queue renews the leases alone, for a worker that takes no more jobs.
function operations.heartbeat(worker, queue, lease, ...)
  if queue ~= '' then redis.call('ZADD', key('workers', queue), now + lease, worker) end
  for _, id in ipairs({...}) do
    if redis.call('HGET', key('job', id), 'worker') == worker then
      redis.call('ZADD', key('running'), 'XX', now + lease, id)
    end
  end
end

function operations.census(...)
  local queues = {}
  for i, queue in ipairs({...}) do
    queues[i] = {live_workers(queue), redis.call('ZCARD', key('waiting', queue))}
  end
  return queues
end

-- Returns the jobs whose ids it sent again, each with its queue.
function operations.reap(lease, longest_wait, max_attempts, retention, ...)
  local resend = {}

  local function requeue(id, resends)
    local route = redis.call('HGET', key('job', id), 'route')
    local queue = enqueue(id, route, math.min(lease * 2 ^ resends, longest_wait))
    if queue then
      redis.call('HSET', key('job', id), 'resends', resends)
      resend[#resend + 1] = {id, queue}
    else
      settle(id, retention, 'state', 'stranded')
    end
  end

  for _, id in ipairs(due(key('running'), now)) do
    if tonumber(redis.call('HGET', key('job', id), 'attempt')) < tonumber(max_attempts) then
      requeue(id, 0)
    else
      settle(id, retention, 'state', 'exhausted')
    end
  end

  for _, queue in ipairs({...}) do
    redis.call('ZREMRANGEBYSCORE', key('workers', queue), '-inf', now)
    local served = has_worker(queue)
    -- Nobody will read these messages, and their jobs leave the queue below.
    if not served then redis.call('UNLINK', key('queue', queue)) end
    for _, id in ipairs(due(key('waiting', queue), served and now or '+inf')) do
      requeue(id, served and redis.call('HGET', key('job', id), 'resends') + 1 or 0)
    end
  end
  return resend
end

return operations[ARGV[2]](unpack(ARGV, 3))
