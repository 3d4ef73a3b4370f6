-- A `device` here is a pool, as `routing.py` names them.
--
-- Workers, and the Celery queues that bring them jobs' ids. Each reads four in turn: its own, and
-- its device's for callers who wait, for asynchronous jobs and for batches' items.

local RECHECK = 250 -- until a job with no worker, or on a busy worker's own queue, is looked at
local GAP = 1500 -- between two reapings, from which Redis is taken to have been away

local CLASSES = {'calls', 'jobs', 'items'}

local function count_workers(device)
  return redis.call('ZCOUNT', key('workers', device), now, '+inf')
end

-- Just after an outage, every worker looks dead and every lease has lapsed.
local function just_back()
  local pulse = redis.call('HMGET', key('pulse'), 'reaped', 'grace')
  return now - (pulse[1] or 0) > GAP or now < tonumber(pulse[2] or 0)
end

-- The first device of a route that has a live worker, and how many; or else its last, and 0.
local function choose_device(route)
  local device
  for name in string.gmatch(route, '%S+') do
    device = name
    local workers = count_workers(device)
    if workers > 0 then return device, workers end
  end
  return device, 0
end

-- With no live worker, a job waits if it is asynchronous or one has died lately and may be back.
-- One that asked for the GPU outright does not, nor a `new` one for an extra that no worker has had.
local function may_wait(route, class, new)
  local outright = not string.find(route, 'cpu')
  if outright and not just_back() then return false end
  if class ~= 'calls' and not outright and not (new and string.find(route, '+', 1, true)) then return true end
  for device in string.gmatch(route, '%S+') do
    if redis.call('EXISTS', key('workers', device)) == 1 then return true end
  end
  return false
end

local function shared_queue(job)
  return key('queue', job.device, job.class)
end

-- The field of an image that names the last worker to prepare it for this job's kind of method.
local function holder_field(job)
  return 'worker' .. (string.match(job.device, '%+.*') or '')
end

-- The queue of the worker that has the job's image prepared, unless it is dead or has a backlog.
local function own_queue(job)
  local worker = job.image and job.class == 'calls'
    and redis.call('HGET', key('image', job.image), holder_field(job))
  if worker and tonumber(redis.call('ZSCORE', key('workers', job.device), worker) or 0) >= now then
    local queue = key('queue', 'worker', worker)
    return (job.session or redis.call('LLEN', queue) == 0) and queue
  end
end

-- A task message in Celery's protocol 2. Pushing it here, in the step that queues the job, saves a
-- round trip and a disk sync.
local function deliver(job, queue, push)
  redis.call(push, queue, cjson.encode({
    body = '[[' .. cjson.encode(job.id) .. '], {}, {}]',
    ['content-type'] = 'application/json',
    ['content-encoding'] = 'utf-8',
    headers = {lang = 'py', task = 'scribblecut.run_job', id = job.id, accepted = job.accepted},
    properties = {
      delivery_tag = job.id .. clock[1] .. clock[2],
      delivery_info = {exchange = '', routing_key = queue},
    },
  }))
end

local function unlist(job)
  if job.state == 'running' then
    redis.call('ZREM', key('running'), job.id)
  elseif job.state == 'queued' then
    redis.call('ZREM', key('waiting', job.device, job.class), job.id)
    redis.call('ZREM', key('ages', job.device, job.class), job.id)
  end
end

local function look_again(job, after)
  redis.call('ZADD', key('waiting', job.device, job.class), now + after, job.id)
end

-- Queue a job. One that is sent again has waited already, and goes to the front.
local function enqueue(job, resend_after, again)
  local device, workers = choose_device(job.route)
  unlist(job)
  if string.find(job.device or '', '^gpu') and string.find(device, '^cpu') then tally('moved') end
  write(job, {state = 'queued', device = device, listed = 0})
  redis.call('ZADD', key('ages', device, job.class), job.accepted, job.id)
  local own = not again and own_queue(job)
  if own then
    deliver(job, own, 'LPUSH')
  elseif workers > 0 then
    deliver(job, shared_queue(job), again and job.sent and 'RPUSH' or 'LPUSH')
    write(job, {listed = 1})
  end
  if workers > 0 then write(job, {sent = 1}) end
  -- An image that has been encoded is worth a longer wait for its worker.
  local patient = job.listed == 1 or (own and holder_field(job) ~= 'worker')
  look_again(job, patient and resend_after or RECHECK)
end
