-- Workers, and the Celery queues that bring them jobs' ids. A worker reads its own queue, and one
-- for each class in each of its pools. `routing.py` explains pools and routes. A job's `device`
-- field holds its pool.

local RECHECK = 250 -- ms until a job with no worker, or in a busy worker's own queue, is moved
local GAP = 1500 -- ms between two reapings, after which Redis is taken to have been away

local CLASSES = {'calls', 'jobs', 'items'}

local function count_workers(pool)
  return redis.call('ZCOUNT', key('workers', pool), now, '+inf')
end

-- Just after an outage, every worker looks dead and every lease has lapsed.
local function just_after_outage()
  local pulse = redis.call('HMGET', key('pulse'), 'reaped', 'grace')
  return now - (pulse[1] or 0) > GAP or now < tonumber(pulse[2] or 0)
end

-- The first pool of a route that has a live worker, and how many; or else its last, and 0.
local function choose_pool(route)
  local pool
  for name in string.gmatch(route, '%S+') do
    pool = name
    local workers = count_workers(pool)
    if workers > 0 then return pool, workers end
  end
  return pool, 0
end

-- Whether only a worker that was started with the job's method turned on will do.
local function needs_special_worker(route)
  return string.find(route, '%+%S*$')
end

-- Whether a job whose pools have no live worker waits for one, rather than failing.
local function may_wait(route, class, new)
  -- GPUs are often absent for good, so a job that insists on one fails at once.
  local gpu_only = not string.find(route, 'cpu')
  if gpu_only and not just_after_outage() then return false end
  -- No caller is held up by an asynchronous job, but a new one should not wait for a method that
  -- nobody has turned on.
  local doubtful = gpu_only or (new and needs_special_worker(route))
  if class ~= 'calls' and not doubtful then return true end
  -- The rest wait only if a worker has died lately, and so may be back.
  for pool in string.gmatch(route, '%S+') do
    if redis.call('EXISTS', key('workers', pool)) == 1 then return true end
  end
  return false
end

local function shared_queue(job)
  return key('queue', job.device, job.class)
end

-- The field of an image that names the last worker to prepare it for this job's method.
local function last_worker_field(job)
  return 'worker' .. (string.match(job.device, '%+.*') or '')
end

-- The queue of the worker that has the job's image prepared, unless it is dead or has a backlog.
local function own_queue(job)
  local worker = job.image and job.class == 'calls'
    and redis.call('HGET', key('image', job.image), last_worker_field(job))
  if worker and tonumber(redis.call('ZSCORE', key('workers', job.device), worker) or 0) >= now then
    local queue = key('queue', 'worker', worker)
    return (job.kind == 'edit' or redis.call('LLEN', queue) == 0) and queue
  end
end

-- Push the message that Celery's own `apply_async` would, less the sender's names and the base64.
-- Doing it here, in the step that queues the job, saves a round trip and a disk sync.
-- `accepted` is a header of our own, for the reaper.
local function deliver(job, queue, push)
  local null = cjson.null
  local no_workflow = {callbacks = null, errbacks = null, chain = null, chord = null}
  redis.call(push, queue, cjson.encode({
    body = cjson.encode({{job.id}, {}, no_workflow}),
    ['content-type'] = 'application/json',
    ['content-encoding'] = 'utf-8',
    headers = {
      lang = 'py', task = 'scribblecut.run_job', id = job.id, root_id = job.id, parent_id = null,
      argsrepr = "('" .. job.id .. "',)", kwargsrepr = '{}', ignore_result = true, retries = 0,
      shadow = null, eta = null, expires = null, timelimit = {null, null}, group = null,
      group_index = null, replaced_task_nesting = 0, stamped_headers = null, stamps = {},
      accepted = job.accepted,
    },
    properties = {
      correlation_id = job.id, delivery_mode = 2, priority = 0,
      delivery_tag = job.id .. clock[1] .. clock[2],
      delivery_info = {exchange = '', routing_key = queue},
    },
  }))
end

local function unschedule(job)
  if job.state == 'running' then
    redis.call('ZREM', key('running'), job.id)
  elseif job.state == 'queued' then
    redis.call('ZREM', key('waiting', job.device, job.class), job.id)
    redis.call('ZREM', key('ages', job.device, job.class), job.id)
  end
end

local function recheck_after(job, after)
  redis.call('ZADD', key('waiting', job.device, job.class), now + after, job.id)
end

-- Queue a job. One that is sent again has waited already, and goes to the front.
local function enqueue(job, resend_after, again)
  local pool, workers = choose_pool(job.route)
  unschedule(job)
  local leaves_gpu = string.find(job.device or '', '^gpu') and string.find(pool, '^cpu')
  if leaves_gpu then add_to_total('moved') end
  write(job, {state = 'queued', device = pool, listed = 0})
  redis.call('ZADD', key('ages', pool, job.class), job.accepted, job.id)
  local own = not again and own_queue(job)
  if own then
    deliver(job, own, 'LPUSH')
  elseif workers > 0 then
    deliver(job, shared_queue(job), again and job.sent and 'RPUSH' or 'LPUSH')
    write(job, {listed = 1})
  end
  if workers > 0 then write(job, {sent = 1}) end
  -- Such a method takes seconds to encode an image, so it pays to wait for the worker that has.
  local patient = job.listed == 1 or (own and needs_special_worker(job.route))
  recheck_after(job, patient and resend_after or RECHECK)
end
